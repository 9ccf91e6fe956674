#include "frontend/syntax/Lines.h"

#include "runtime/system/Utf8.h"

namespace oblea::ast {

void Lines::add(std::string text, bool mayOverhang) {
  int64_t width = mayOverhang ? 0 : rt::countCodePoints(text);
  items.emplace_back(Word{std::move(text), width});
}

bool Lines::fits(size_t first, Break kind, int64_t room) const {
  int depth = 0;
  bool hasLeftGroup = false;
  for (size_t i = first; i < items.size() && room >= 0; ++i) {
    if (const auto *word = std::get_if<Word>(&items[i])) {
      room -= word->width;
    } else if (const auto *gap = std::get_if<Gap>(&items[i])) {
      if (gap->when == Break::Always)
        return kind != Break::Together || hasLeftGroup;
      bool endsHere =
          hasLeftGroup || kind == Break::Reluctantly || (kind == Break::ToFill && depth == 0);
      if (endsHere && gap->when != Break::Never)
        return true;
      room -= gap->isSpace;
    } else {
      depth += std::holds_alternative<Open>(items[i]) ? 1 : -1;
      hasLeftGroup = hasLeftGroup || depth < 0;
    }
  }
  return room >= 0;
}

std::string Lines::print() const {
  struct Group {
    int64_t line = 0;
    int indent = 0;
    int deeper = 0;
    bool isFlat = false;
  };
  std::vector<Group> groups(1);
  std::string out;
  int64_t line = 0;
  int64_t column = 0;
  int indent = 0;
  for (size_t i = 0; i < items.size(); ++i) {
    Group group = groups.back();
    if (const auto *word = std::get_if<Word>(&items[i])) {
      out += word->text;
      column += word->width;
    } else if (const auto *open = std::get_if<Open>(&items[i])) {
      groups.push_back({line, indent, open->deeper + (group.line == line ? group.deeper : 0),
                        group.isFlat || fits(i + 1, Break::Together, lineWidth - column)});
    } else if (const auto *gap = std::get_if<Gap>(&items[i])) {
      int next = group.indent + group.deeper + gap->indent;
      bool breaks =
          !group.isFlat && gap->when != Break::Never &&
          (gap->when >= Break::Together ||
           (next <= column && !fits(i + 1, gap->when, lineWidth - column - gap->isSpace)));
      if (!breaks) {
        out.append(gap->isSpace, ' ');
        column += gap->isSpace;
      } else if (!out.empty()) {
        out.append(1 + gap->leavesBlankLine, '\n').append(next, ' ');
        column = indent = next;
        ++line;
      }
    } else {
      groups.pop_back();
    }
  }
  return out;
}

} // namespace oblea::ast
