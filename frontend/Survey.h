// Answers an editor's questions about a file that has been checked.
#pragma once

#include "frontend/syntax/Ast.h"

namespace oblea {

namespace check {
class Program;
struct File;
} // namespace check

/// Something that has a name.
struct Entity {
  enum Kind : uint8_t { Variable, Field, Function, Class, Keyword };

  Kind kind = Keyword;
  std::string name;
  /// Its declaration, on one line.
  std::string heading;
  /// What a call of a generic function gives here.
  std::string result;
  /// In Markdown.
  std::string comment;
  /// It has no line if the compiler itself provides it.
  rt::Site site;
  /// Those that a call writes: the name of each, and its part of the heading.
  std::vector<std::pair<std::string, std::string>> parameters;
};

/// Lines and columns are those of `rt::Site`.
class Survey {
public:
  /// Checks the file's generic code too, with stand-ins for its types. That may add errors.
  Survey(check::Program &program, check::File &file, const ast::Node &root);

  /// What the name that starts there means, and then the other overloads of a call.
  std::vector<Entity> meaningsOf(const std::string &name, uint32_t line, uint32_t column) const;
  /// What could replace the name that starts there after a dot, if that one is unknown.
  std::vector<Entity> membersAt(uint32_t line, uint32_t column) const;
  /// What can start an expression or a type there.
  std::vector<Entity> namesAt(uint32_t line, uint32_t column) const;
  static std::vector<Entity> annotations();

private:
  check::Program &program;
  check::File &file;
  const ast::Node &root;
};

} // namespace oblea
