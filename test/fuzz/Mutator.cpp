// Nearly every change of bytes ends in the parser. These changes mostly keep a program's syntax, so
// that the checker sees them.
#include <algorithm>
#include <cctype>
#include <cstdint>
#include <random>
#include <string>
#include <string_view>
#include <vector>

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" [[gnu::weak]] size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t capacity);

namespace {

using Pieces = std::vector<std::string_view>;

bool isLetter(char c) { return std::isalpha(static_cast<unsigned char>(c)) || c == '_'; }
bool isDigit(char c) { return c >= '0' && c <= '9'; }

/// The runs that start with a `first` byte and go on with letters and digits.
Pieces wordsOf(std::string_view text, bool (*first)(char)) {
  Pieces words;
  for (size_t at = 0, end = 0; at < text.size(); at = std::max(end, at + 1)) {
    for (end = at; end < text.size() && (isLetter(text[end]) || isDigit(text[end]));)
      ++end;
    if (first(text[at]))
      words.push_back(text.substr(at, end - at));
  }
  return words;
}

/// What lies between one of `before` and the next of `after` that is in the same brackets.
Pieces spansOf(std::string_view text, std::string_view before, std::string_view after) {
  Pieces spans;
  for (size_t at = text.find_first_of(before); at != text.npos;
       at = text.find_first_of(before, at + 1)) {
    size_t end = at + 1;
    for (int depth = 0; end < text.size(); ++end) {
      bool closes = text[end] == ')' || text[end] == ']' || text[end] == '}';
      if (depth == 0 && (closes || after.find(text[end]) != after.npos))
        break;
      depth += (text[end] == '(' || text[end] == '[' || text[end] == '{') - closes;
    }
    spans.push_back(text.substr(at + 1, end - at - 1));
  }
  return spans;
}

} // namespace

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t capacity,
                                          unsigned seed) {
  std::minstd_rand random(seed);
  std::string_view text(reinterpret_cast<char *>(data), size);
  Pieces places;
  Pieces others;
  switch (random() % 6) {
  case 0:
    places = wordsOf(text, isLetter);
    others = {"void",   "var",    "int32", "int64", "float16", "float32", "boolean",
              "String", "Tensor", "T",     "null",  "this",    "super",   "static",
              "Grad",   "Vmap",   "Jit",   "Fuse",  "i32",     "f32",     "bool"};
    break;
  case 1:
    places = wordsOf(text, isDigit);
    others = {"0", "1", "2", "9", "-1", "0.5", "2147483647", "4294967296", "9223372036854775807"};
    break;
  case 2:
    places = spansOf(text, "(,=[", ",;\n");
    others = {"", "null", "this", "[]", "[[]]", "\"\"", "true", "() -> 1", "x -> x", "Math::abs"};
    break;
  case 3:
    places = spansOf(text, "\n", "\n");
    others = {"", "return;", "break;"};
    break;
  default:
    places = others = wordsOf(text, isLetter);
  }
  if (places.empty() || random() % 4 == 0)
    return LLVMFuzzerMutate(data, size, capacity);
  const Pieces &sources = random() % 2 ? places : others;
  std::string_view place = places[random() % places.size()];
  std::string changed(text);
  changed.replace(place.data() - text.data(), place.size(), sources[random() % sources.size()]);
  return changed.copy(reinterpret_cast<char *>(data), capacity);
}
