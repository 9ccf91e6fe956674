// libFuzzer's entry point, and without libFuzzer a program that checks the files it is given.
#include "test/fuzz/Fuzz.h"

#include <cstdint>
#include <fstream>
#include <iterator>
#include <span>
#include <vector>

#ifdef OBLEA_LIBFUZZER

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  oblea::fuzz::check({reinterpret_cast<const char *>(data), size});
  return 0;
}

#else

int main(int count, char **arguments) {
  for (const char *path : std::span(arguments, count).subspan(1)) {
    std::ifstream file(path, std::ios::binary);
    oblea::fuzz::require(file.is_open(), "the input can be read", path);
    std::vector<char> bytes(std::istreambuf_iterator<char>(file), {});
    std::fprintf(stderr, "Running: %s\n", path);
    oblea::fuzz::check({bytes.data(), bytes.size()});
  }
}

#endif
