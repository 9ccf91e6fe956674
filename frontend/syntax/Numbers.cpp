#include "frontend/syntax/Numbers.h"

#include "frontend/syntax/TreeBuilder.h"

#include <array>
#include <charconv>
#include <cmath>

namespace oblea::ast {

size_t lengthOfNumbers(antlr4::CharStream &input, char closer) {
  constexpr size_t fewest = 32;
  ssize_t ahead = 1;
  auto take = [&](std::string_view letters) {
    size_t next = input.LA(ahead);
    bool matches = next < 128 && letters.find(static_cast<char>(next)) != std::string_view::npos;
    ahead += matches;
    return matches;
  };
  auto skipBlanks = [&] {
    while (take(" \t\r\n"))
      ;
  };
  auto digits = [&](int least, int most) {
    int count = 0;
    for (; input.LA(ahead) - '0' < 10; ++ahead)
      ++count;
    return count >= least && count <= most;
  };
  size_t items = 0;
  size_t singles = 0;
  // The bounds keep each item within int64 or float64.
  for (bool hasMore = true; skipBlanks(), !take({&closer, 1}); ++items) {
    take("-");
    bool hasLeadingZero = input.LA(ahead) == '0' && input.LA(ahead + 1) - '0' < 10;
    if (!hasMore || hasLeadingZero || !digits(1, 18) || (take(".") && !digits(0, 100)) ||
        (take("eE") && (take("+-"), !digits(1, 2))))
      return 0;
    singles += take("f");
    skipBlanks();
    hasMore = take(",");
  }
  return items >= fewest && (singles == 0 || singles == items) ? ahead - 2 : 0;
}

std::string_view nextNumber(std::string_view &list) {
  auto isBetween = [](char letter) { return letter == ',' || letter <= ' '; };
  const auto *first = std::find_if_not(list.begin(), list.end(), isBetween);
  const auto *last = std::find_if(first, list.end(), isBetween);
  list = {last, list.end()};
  return {first, last};
}

Node TreeBuilder::numbers(Token *token, Range range) {
  std::string text = token->getText();
  struct Extreme {
    std::string_view item;
    long double size = -1;
  };
  // The lowest and the highest integer, and the largest other number.
  std::array<Extreme, 3> extremes;
  std::string_view rest = text;
  for (std::string_view item; !(item = nextNumber(rest)).empty();) {
    double real = 0;
    int64_t integer = 0;
    if (isReal(item))
      std::from_chars(item.begin(), item.end(), real);
    else
      std::from_chars(item.begin(), item.end(), integer);
    long double size = std::abs(real) + static_cast<long double>(std::abs(integer));
    if (Extreme &extreme = extremes[isReal(item) ? 2 : integer >= 0]; size > extreme.size)
      extreme = {item, size};
  }
  std::ranges::sort(extremes, std::less(),
                    [](const Extreme &extreme) { return extreme.item.data(); });

  std::vector<Node> children;
  for (auto [item, size] : extremes) {
    if (item.empty())
      continue;
    std::string_view before(std::string_view(text).begin(), item.begin());
    size_t lineEnd = before.rfind('\n');
    auto line = static_cast<uint32_t>(token->getLine() + std::ranges::count(before, '\n'));
    auto column = static_cast<uint32_t>(
        before.size() + (lineEnd == std::string_view::npos ? rangeOf(token).column : -lineEnd));
    Range whole{line, column, line, column + static_cast<uint32_t>(item.size())};
    bool isNegative = item.front() == '-';
    Node number = make(isReal(item) ? Kind::Real : Kind::Integer,
                       {line, column + isNegative, line, whole.endColumn},
                       std::string(item.substr(isNegative)));
    children.push_back(isNegative ? make(Kind::Unary, whole, "-", {number}) : number);
  }
  return make(Kind::ArrayLiteral, range, std::move(text), std::move(children));
}

} // namespace oblea::ast
