#include "frontend/syntax/Mending.h"

#include "frontend/syntax/CheckedLexer.h"
#include "runtime/system/Utf8.h"

#include <map>

namespace oblea::ast {
namespace {

/// Mending one error can bring the next to light.
constexpr int mostRounds = 6;

/// What would close the brackets that the words leave open.
std::string closersOf(std::span<const Word> words) {
  std::string closers;
  for (const Word &word : words)
    if (int step = bracketStep(word.text); step > 0)
      closers += word.text == "(" ? ')' : word.text == "[" ? ']' : '}';
    else if (step < 0 && !closers.empty())
      closers.pop_back();
  return {closers.rbegin(), closers.rend()};
}

bool startsDeclaration(const Word &word) {
  return word.text == "static" || word.text == "@" || word.text == "class" ||
         word.text == "private" || word.text == "public";
}

class Round {
public:
  Round(std::string_view text, std::span<const Word> words, std::vector<Word> &leftOut)
      : points(rt::codePointsOf(text)), words(words), leftOut(leftOut),
        unclosed(closersOf(words).size()) {}

  void mend(const BrokenStatement &statement, bool mayClose) {
    auto [first, culprit, end] = statement;
    // An unfinished line may run into the next for a few words before that shows.
    size_t lineStart = culprit;
    while (lineStart > first && words[lineStart - 1].range.line == words[culprit].range.line)
      --lineStart;
    if (mayClose && lineStart > first && words[lineStart - 1].endsValue && words[lineStart].isName)
      culprit = lineStart;
    const Word &before = words[culprit == 0 ? 0 : culprit - 1];
    bool isAtEnd = culprit + 1 == words.size();
    bool startsLine = culprit > 0 && (isAtEnd || before.range.line < words[culprit].range.line);
    std::string closers = closersOf(words.subspan(first, culprit - first));
    bool endsBlock = before.text == ";" || before.text == "{" || before.text == "}";
    if (startsLine && endsBlock && isAtEnd && !closers.empty())
      additions[before.end] = closers.find(')') == std::string::npos ? closers : closers + ";";
    else if (startsLine && endsBlock && startsDeclaration(words[culprit]) &&
             unclosed > additions.size())
      additions[before.end] = "}";
    else if (mayClose && (startsLine || words[culprit].text == "}" || words[culprit].text == ";") &&
             (before.endsValue || before.text == "(") && culprit > first)
      additions[before.end] = closers + (words[culprit].text == ";" ? "" : ";");
    else
      leaveOut(first, startsLine && culprit > first && closers.find('}') == std::string::npos
                          ? culprit
                          : std::max(end, first + 1));
  }

  /// For an error that the parser has let pass, or has not got to.
  void leaveOutAt(const rt::Site &site) {
    auto found = std::ranges::lower_bound(
        words, std::pair(site.line, site.column), {},
        [](const Word &word) { return std::pair(word.range.line, word.range.column); });
    auto position = static_cast<size_t>(found - words.begin());
    leaveOut(position, position + 1);
  }

  std::string text() const {
    std::string out;
    auto next = additions.begin();
    for (size_t i = 0; i <= points.size(); ++i) {
      if (next != additions.end() && next->first == i)
        out += (next++)->second;
      if (i < points.size())
        rt::appendUtf8(out, points[i]);
    }
    return out;
  }

private:
  void leaveOut(size_t first, size_t end) {
    for (size_t i = first; i < std::min(end, words.size()); ++i) {
      leftOut.push_back(words[i]);
      for (size_t at = words[i].begin; at < words[i].end; ++at)
        points[at] = points[at] == '\n' ? '\n' : ' ';
    }
  }

  std::u32string points;
  std::span<const Word> words;
  std::vector<Word> &leftOut;
  size_t unclosed;
  /// By the offset that each goes before.
  std::map<size_t, std::string> additions;
};

} // namespace

Mended parseAndMend(const std::string &file, std::string_view text) {
  Mended result;
  std::string current(text);
  for (int round = 0; round < mostRounds; ++round) {
    Diagnostics errors;
    Reading reading;
    result.tree = parse(file, current, errors, &reading);
    if (!result.tree && !reading.words.empty()) {
      Round mending(current, reading.words, result.leftOut);
      for (const BrokenStatement &statement : reading.broken)
        mending.mend(statement, round < 2);
      if (reading.broken.empty())
        for (const Diagnostic &error : errors)
          mending.leaveOutAt(error.site);
      current = mending.text();
    }
    bool isOver = result.tree || reading.words.empty();
    if (round == 0) {
      result.errors = std::move(errors);
      result.words = std::move(reading.words);
    }
    if (isOver)
      break;
  }
  return result;
}

} // namespace oblea::ast
