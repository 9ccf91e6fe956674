// The syntax tree. All nodes share one constant-initializable struct, so the library's trees are
// built into the binary as data and a program starts without parsing them.
#pragma once

#include "runtime/system/Error.h"

#include <deque>
#include <span>

namespace oblea::ast {

/// Each comment gives the node's text and then its children; `?` marks one that may be `None`.
enum class Kind : uint8_t {
  None,
  List, // any number of children

  Package,    // dotted name
  Import,     // dotted name
  Class,      // name: annotations, type parameters, extended, implemented, members
  Method,     // name: annotations, type parameters, result type?, parameters, body?
  Field,      // name: annotations, type, initializer?
  Annotation, // name: type arguments, first argument?, each further argument
  TypeParam,  // name: bound?, default?
  Param,      // name: type?, default?

  NamedType,    // name: each type argument
  ArrayType,    // item
  FunctionType, // each input, then the output
  TupleType,    // each item

  Block,   // each statement
  If,      // condition, then, else?
  Loop,    // initializers, test?, steps, body
  ForEach, // variable: type, array, body
  Return,  // value?
  Break,
  Continue,
  Assert, // condition, message?
  Try,    // variable: body, type, handler
  Local,  // name: type, initializer?
  Unpack, // a tuple of names or of such tuples, value

  Integer, // as written
  Real,    // as written
  String,  // with escapes resolved
  Boolean, // as written
  Null,
  This,
  Super,
  Name,         // name
  ArrayLiteral, // each item; Numbers.h has the exception
  Tuple,        // each item
  Lambda,       // parameters, body
  Unary,        // operator: operand
  Binary,       // operator: left, right
  Step,         // `++` or `--`: target
  Assign,       // the binary operator of a compound assignment, or nothing: target, value
  Conditional,  // condition, yes, no
  Cast,         // type, operand
  InstanceOf,   // operand, type
  Select,       // member: object
  Reference,    // method: object, type arguments
  Subscript,    // array or tensor, each index
  Slice,        // start?, stop?, step?
  Ellipsis,
  Named,     // the parameter: an argument
  Call,      // callee, type arguments, arguments
  NewObject, // type, arguments
  NewArray,  // array type, then a list of counts or an array literal
};

enum Flag : uint16_t {
  Static = 1,
  Final = 2,
  Private = 4,
  Abstract = 8,
  Interface = 16,
  Constructor = 32,
  Wildcard = 64,
  Variadic = 128,
  BodyFirst = 256,
  Postfix = 512,
  Parenthesized = 1024,
};

/// A declaration's range is its name's. Columns count code points from 1; the end is exclusive.
struct Range {
  uint32_t line = 0;
  uint32_t column = 0;
  uint32_t endLine = 0;
  uint32_t endColumn = 0;
};

struct Node {
  Kind kind = Kind::None;
  uint16_t flags = 0;
  uint32_t count = 0;
  const Node *children = nullptr;
  std::string_view text;
  const char *file = "";
  Range range;

  explicit operator bool() const { return kind != Kind::None; }
  bool is(Kind other) const { return kind == other; }
  bool has(Flag flag) const { return flags & flag; }
  const Node &operator[](size_t index) const { return children[index]; }
  const Node *begin() const { return children; }
  const Node *end() const { return children + count; }
  size_t size() const { return count; }
  bool empty() const { return count == 0; }

  // Named children of declarations.
  const Node &annotations() const { return children[0]; }
  const Node &typeParams() const { return children[1]; }
  const Node &resultType() const { return children[2]; }
  const Node &params() const { return children[3]; }
  const Node &body() const { return children[4]; }
  const Node &extended() const { return children[2]; }
  const Node &implemented() const { return children[3]; }
  const Node &members() const { return children[4]; }

  const Node *findAnnotation(std::string_view name) const {
    for (const Node &annotation : annotations())
      if (annotation.text == name)
        return &annotation;
    return nullptr;
  }

  rt::Site site() const {
    return {file, "", range.line, range.column, range.endLine, range.endColumn};
  }
};

/// Visits a name, or each name in a tuple of them at any depth.
template <typename Visit> void forEachName(const Node &pattern, const Visit &visit) {
  if (pattern.is(Kind::Name))
    visit(pattern);
  else if (pattern.is(Kind::Tuple))
    for (const Node &item : pattern)
      forEachName(item, visit);
}

/// A parsed file, which owns its nodes.
struct Tree {
  /// A list of the package, imports, declarations and statements.
  Node root;
  std::deque<std::vector<Node>> nodes;
  std::deque<std::string> texts;
};

/// A file of the library, parsed when Oblea was built.
struct LibraryFile {
  /// Under `stdlib/`, without the extension.
  std::string_view path;
  const Node *root;
  std::string_view text;
};

} // namespace oblea::ast
