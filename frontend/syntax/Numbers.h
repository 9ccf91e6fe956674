// A long list of plain decimal numbers is one token and one node, as a token and a parse tree for
// each would cost over a KiB. The node's text is the list. Its children are only the items that
// decide which types can hold it.
#pragma once

#include <cstddef>
#include <string_view>

namespace antlr4 {
class CharStream;
} // namespace antlr4

namespace oblea::ast {

/// How many characters lie before `closer` in the input, if they are such a list; else 0.
size_t lengthOfNumbers(antlr4::CharStream &input, char closer);

/// Takes the next item off such a list, with its sign and its suffix. Empty at the end.
std::string_view nextNumber(std::string_view &list);
inline bool isReal(std::string_view item) {
  return item.find_first_of(".eEf") != std::string_view::npos;
}

} // namespace oblea::ast
