// Breaks a sequence of words, gaps and groups into indented lines.
#pragma once

#include <cstdint>
#include <string>
#include <variant>
#include <vector>

namespace oblea::ast {

constexpr int64_t lineWidth = 120;
constexpr int indentStep = 4;

/// When a gap ends its line.
enum class Break : uint8_t {
  Never,
  /// If not even the words up to the next chance fit.
  Reluctantly,
  /// If the group's next item does not fit.
  ToFill,
  /// If its group does not fit as a whole.
  Together,
  Always,
};

struct Gap {
  Break when = Break::Never;
  bool isSpace = true;
  /// Counted from the line on which its group starts.
  int indent = indentStep;
  bool leavesBlankLine = false;
};

class Lines {
public:
  /// A word that `mayOverhang` moves nothing to another line.
  void add(std::string text, bool mayOverhang = false);
  void add(Gap gap) { items.emplace_back(gap); }
  /// `deeper` is added to the indents in the group, and in those that start on its first line.
  void open(int deeper = 0) { items.emplace_back(Open{deeper}); }
  void close() { items.emplace_back(Close{}); }

  std::string print() const;

private:
  struct Word {
    std::string text;
    int64_t width;
  };
  struct Open {
    int deeper;
  };
  struct Close {};

  /// Whether there is room for what a break of this kind looks at, from item `first` on.
  bool fits(size_t first, Break kind, int64_t room) const;

  std::vector<std::variant<Word, Gap, Open, Close>> items;
};

} // namespace oblea::ast
