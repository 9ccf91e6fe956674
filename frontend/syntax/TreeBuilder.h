// Turns ANTLR's parse tree into the syntax tree. Only the parser includes this.
#pragma once

#include "frontend/syntax/Parser.h"
#include "grammar/ObleaParser.h"

namespace oblea::ast {

Range rangeOf(antlr4::Token *token);

std::unique_ptr<Tree> buildTree(const std::string &file, ObleaParser::ProgramContext &program,
                                Diagnostics &errors);

} // namespace oblea::ast
