// What the checker knows about files, classes and functions. Types are the dialect's own; `void`
// is `NoneType`, and a null type means that an error has been reported.
#pragma once

#include "frontend/syntax/Ast.h"
#include "mlir-dialects/Dialect.h"
#include "llvm/ADT/MapVector.h"
#include "llvm/ADT/StringMap.h"

namespace oblea::check {

using ast::Kind;
using ast::Node;
using mlir::FunctionType;
using mlir::StringAttr;
using rt::ErrorCode;

struct ClassDecl;
struct Class;

struct File {
  std::string package;
  bool isLibrary = false;
  /// Its own classes, and those that it imports by name.
  llvm::StringMap<ClassDecl *> classes;
  llvm::StringMap<SmallVector<const Node *, 1>> functions;
  /// Files whose declarations it sees too.
  SmallVector<File *> imported;
  /// Its top-level statements.
  std::vector<const Node *> script;
  /// Of a file that a session has imported: where it is, and the digest of what it held then.
  std::string path;
  std::string digest;
};

/// A class as written. The library spreads some classes over several nodes.
struct ClassDecl {
  const Node *node = nullptr;
  File *file = nullptr;
  llvm::StringMap<SmallVector<const Node *, 1>> methods;
  SmallVector<const Node *> constructors;
  /// The class without type arguments, which owns the static members.
  Class *raw = nullptr;
  /// In a session: it no longer fits a class that was redefined, and naming it is an error.
  bool isBroken = false;
  bool isTuple = false;
};

/// Type parameters and what they stand for.
using Bindings = SmallVector<std::pair<StringRef, Type>, 3>;

/// Where names are looked up.
struct Scope {
  File *file = nullptr;
  Class *owner = nullptr;
  Bindings bindings;
  /// The user's code that caused this instantiation, and how many instantiations led here.
  const Node *origin = nullptr;
  unsigned depth = 0;
  /// In a session: classes that have been redefined, whose names keep their meaning here.
  SmallVector<ClassDecl *, 0> earlierClasses;
};

struct Field {
  const Node *node;
  Type type;
  Class *owner;
  /// For a static field whose type a session has changed, the class whose one static field it is.
  StringAttr home;
};

/// A function or method as written.
struct Candidate {
  const Node *node;
  File *file;
  Class *owner;

  bool needsReceiver() const { return owner && !node->has(ast::Static); }
};

/// A function for one set of type arguments.
struct Function {
  Candidate decl;
  Scope scope;
  /// As declared, without the receiver.
  SmallVector<Type> params;
  /// What callers see once the annotations have been applied; null after an error.
  StringAttr symbol;
  FunctionType type;
  /// Null for an abstract method.
  ir::FuncOp body;
  /// In a session: its symbol now forwards to a later definition, or fails.
  bool isReplaced = false;
};

/// A class for one set of type arguments.
struct Class {
  ClassDecl *decl = nullptr;
  Scope scope;
  ir::ObjectType type;
  Class *base = nullptr;
  /// Itself first, then all that it extends or implements, nearest first.
  SmallVector<Class *> ancestors;
  /// Inherited ones first.
  SmallVector<Field> fields;
  SmallVector<Field> staticFields;
  llvm::MapVector<StringAttr, Function *> methods;
  ir::ClassOp op;
  ir::ClassOp staticsOp;
  StringAttr defaultConstructor;
  /// A parent failed to resolve, so it may have any member or supertype; no more is reported on
  /// those.
  bool incomplete = false;
  enum State : uint8_t { Named, Resolving, Resolved, Realized } state = Named;

  const Node &node() const { return *decl->node; }
  bool inherits(const Class *other) const { return llvm::is_contained(ancestors, other); }
};

/// A function whose code is known at compile time. Its first `bound` parameters are its captures.
struct Known {
  StringAttr symbol;
  unsigned bound = 0;

  explicit operator bool() const { return static_cast<bool>(symbol); }
};

/// A transform that the source asks for.
struct TransformRequest {
  ir::TransformKind kind;
  /// A derivative's N or GradAll's K; -1 if it is not written.
  int64_t operand;
  const Node *node;
  /// Autocast's, which becomes the function's last capture.
  Value policy;
  /// If it is an annotation, the name of its function.
  StringRef annotates;
  /// As in `oblea.transform`.
  mlir::ArrayAttr axes;
  StringAttr rule;
};

struct Variable {
  Type type;
  /// An `oblea.var` or, if it is never assigned, the value itself.
  Value value;
  /// For a variable of the REPL, the class whose static field holds it.
  StringAttr home;
  /// These two are set only while it is never reassigned.
  Known known;
  Class *exactClass = nullptr;
  bool isFinal = false;
  bool isCapture = false;
  /// While an input of the REPL runs, the variable of this name that came before.
  std::shared_ptr<const Variable> hidden;
  /// Null if it is not written, as `this` is not.
  const Node *declaration = nullptr;
};

inline bool isVoid(Type type) { return llvm::isa_and_present<mlir::NoneType>(type); }
inline bool isFloat(Type type) { return llvm::isa_and_present<mlir::FloatType>(type); }
inline bool isBoolean(Type type) { return type && type.isInteger(1); }
inline bool isInteger(Type type) { return type && type.isInteger() && !type.isInteger(1); }
inline bool isNumber(Type type) { return isFloat(type) || isInteger(type); }

inline std::optional<size_t> positionOf(const Node &params, StringRef name) {
  const Node *found =
      llvm::find_if(params, [&](const Node &one) { return StringRef(one.text) == name; });
  return found == params.end() ? std::nullopt : std::optional<size_t>(found - params.begin());
}

inline std::string quote(StringRef name) { return "'" + name.str() + "'"; }
inline std::string counted(size_t count, StringRef noun) {
  return std::to_string(count) + " " + noun.str() + (count == 1 ? "" : "s");
}

} // namespace oblea::check
