// The static C++ library calls `arc4random` for a kind of `std::random_device`. That function alone
// would need glibc 2.36, so the linker sends the call here.
#include <cstdint>
#include <cstdlib>
#include <unistd.h>

extern "C" uint32_t randomWord() __asm__("__wrap_arc4random");

uint32_t randomWord() {
  uint32_t word = 0;
  if (getentropy(&word, sizeof(word)) != 0)
    std::abort();
  return word;
}
