#include "frontend/syntax/TokenWriter.h"

#include "grammar/ObleaParser.h"

#include <ranges>
#include <span>

namespace oblea::ast {
namespace {

constexpr std::string_view blanks = " \t\r\n\f";

struct Comment {
  /// Without blanks at their ends.
  std::vector<std::string_view> lines;
  int64_t newlinesBefore;

  bool endsLine() const { return lines.front().starts_with("//"); }
};

/// Leaves `text` as the blanks after the last one.
std::vector<Comment> takeComments(std::string_view &text) {
  std::vector<Comment> comments;
  for (size_t start = 0; (start = text.find_first_not_of(blanks)) != std::string_view::npos;) {
    Comment &comment =
        comments.emplace_back(Comment{{}, std::ranges::count(text.substr(0, start), '\n')});
    size_t stop = text[start + 1] == '/' ? std::min(text.find('\n', start), text.size())
                                         : text.find("*/", start + 2) + 2;
    for (auto part : std::views::split(text.substr(start, stop - start), '\n')) {
      std::string_view line(part.begin(), part.end());
      comment.lines.push_back(line.substr(0, line.find_last_not_of(blanks) + 1));
    }
    text.remove_prefix(stop);
  }
  return comments;
}

/// Lines that all start with a star follow the code's indent. Any others stay as they are.
void addComment(Lines &lines, const Comment &comment, Gap newline, bool startsLine) {
  auto rest = std::span(comment.lines).subspan(1);
  auto trimmed = [](std::string_view line) {
    return line.substr(std::min(line.find_first_not_of(blanks), line.size()));
  };
  bool isAligned = startsLine && std::ranges::all_of(rest, [&](std::string_view line) {
                     return trimmed(line).starts_with('*');
                   });
  lines.add(std::string(comment.lines.front()));
  newline.leavesBlankLine = false;
  for (std::string_view line : rest) {
    if (isAligned)
      lines.add(newline);
    lines.add(isAligned ? " " + std::string(trimmed(line)) : "\n" + std::string(line), true);
  }
}

/// Whether the two would be read as other tokens.
bool wouldMerge(const std::string &left, const std::string &right) {
  if (left.empty() || right.empty())
    return false;
  bool isNumber = std::isdigit(static_cast<unsigned char>(left.front()));
  return ((left.back() == '+' || left.back() == '-') && right.front() == left.back()) ||
         (isNumber && right.front() == '.');
}

} // namespace

std::vector<std::string> splitNumbers(std::string_view list) {
  std::vector<std::string> items(1);
  for (char letter : list) {
    if (blanks.find(letter) == std::string_view::npos)
      items.back() += letter;
    if (letter == ',')
      items.emplace_back();
  }
  if (items.back().empty())
    items.pop_back();
  return items;
}

void TokenWriter::writeGap() {
  if (std::exchange(isGapWritten, true))
    return;
  antlr4::Token *token = tokens.get(position);
  size_t start = token->getStartIndex();
  std::string between =
      start > end ? token->getInputStream()->getText(antlr4::misc::Interval(end, start - 1)) : "";
  std::string_view rest = between;
  std::vector<Comment> comments = takeComments(rest);
  std::string following = next();
  gap.isSpace = gap.isSpace || wouldMerge(last, following);
  bool isFirst = true;
  bool endsLine = false;
  for (const Comment &comment : comments) {
    if (isFirst && comment.newlinesBefore == 0 && !last.empty()) {
      bool opens = (last == "(" || last == "[") && &comment == comments.data();
      if (comment.endsLine()) {
        lines.add("  " + std::string(comment.lines.front()), true);
      } else {
        lines.add(Gap{.isSpace = !opens});
        addComment(lines, comment, {}, false);
      }
      gap.isSpace = following.find_first_of(",;)]") != 0;
    } else {
      // Before a closing bracket, a comment belongs to what is inside.
      Gap newline{Break::Always, true,
                  following.find_first_of(")]}") == 0 ? indentStep : gap.indent,
                  comment.newlinesBefore > 1 &&
                      (isFirst ? keepsFirstBlankLine : keepsFirstBlankLine || keepsLastBlankLine)};
      bool startsLine = std::exchange(isFirst, false) || comment.newlinesBefore > 0;
      lines.add(startsLine ? newline : Gap());
      addComment(lines, comment, newline, startsLine);
    }
    endsLine = comment.endsLine();
  }
  int64_t newlines = std::ranges::count(rest, '\n');
  if (endsLine || (!isFirst && newlines > 0))
    gap.when = Break::Always;
  else if (!isFirst && token->getType() != antlr4::Token::EOF)
    gap = Gap();
  gap.leavesBlankLine = newlines > 1 && keepsLastBlankLine && (keepsFirstBlankLine || !isFirst);
  lines.add(gap);
}

void TokenWriter::writeNumbers(const std::string &list) {
  bool isFirst = true;
  for (std::string &item : splitNumbers(list)) {
    if (!std::exchange(isFirst, false))
      lines.add(Gap{Break::ToFill});
    lines.add(std::move(item));
  }
}

void TokenWriter::write() {
  antlr4::Token *token = tokens.get(position);
  if (token->getType() == ObleaParser::Allocates) {
    ++position;
    return;
  }
  writeGap();
  last = token->getText();
  if (token->getType() == ObleaParser::Numbers)
    writeNumbers(std::exchange(last, "0"));
  else
    lines.add(last);
  end = token->getStopIndex() + 1;
  ++position;
  gap = Gap();
  isGapWritten = keepsFirstBlankLine = keepsLastBlankLine = false;
}

void TokenWriter::open() {
  writeGap();
  lines.open();
}

std::string TokenWriter::finish() {
  gap = {Break::Always, false, 0};
  keepsFirstBlankLine = true;
  keepsLastBlankLine = false;
  writeGap();
  return lines.print();
}

} // namespace oblea::ast
