#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace oblea::sim {

/// Fails the loading of a module.
[[noreturn]] void refuseLine(uint32_t line, const std::string &reason);

inline std::string quote(std::string_view text) { return "'" + std::string(text) + "'"; }

/// A token is a word, which may contain dots, a string, or one other character.
class Tokens {
public:
  explicit Tokens(std::string_view text) : rest(text) { advance(); }

  /// Empty at the end of the text.
  std::string_view peek() const { return current; }
  uint32_t line() const { return currentLine; }
  bool atNumber() const { return !current.empty() && current[0] >= '0' && current[0] <= '9'; }

  std::string_view take();
  bool accept(std::string_view token);
  void expect(std::string_view token);
  std::string_view name();
  /// An integer literal, perhaps negative.
  uint64_t integer();
  uint32_t integerUpTo(uint32_t limit);

  [[noreturn]] void refuse(const std::string &reason) const { refuseLine(currentLine, reason); }
  [[noreturn]] void unexpected(const std::string &wanted) const;

private:
  void skipBlanks();
  void advance();

  std::string_view rest;
  std::string_view current;
  uint32_t currentLine = 1;
};

} // namespace oblea::sim
