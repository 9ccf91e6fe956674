// The run-time side of a program's declarations: its types, static fields and constants. These
// outlast any code, because objects point to them.
#pragma once

#include "passes/program/TypeGraph.h"
#include "runtime/object/Object.h"

#include <deque>

namespace oblea {

class TypeTable {
public:
  /// These two compile what is needed, and fail like the runtime's hooks that they become.
  using FindMethod = std::function<void *(ir::ClassOp of, int64_t selector)>;
  using Run = std::function<bool(mlir::StringAttr function)>;

  TypeTable(mlir::SymbolTable &symbols, FindMethod findMethod, Run run)
      : symbols(symbols), findMethod(std::move(findMethod)), run(std::move(run)), graph(symbols) {}
  TypeTable(const TypeTable &) = delete;
  TypeTable &operator=(const TypeTable &) = delete;
  ~TypeTable();

  const rt::TypeInfo &typeOf(Type type);
  const rt::TypeInfo &typeOf(ir::ClassOp of);
  rt::Statics &staticsOf(ir::ClassOp of);
  rt::Object &stringOf(mlir::StringAttr text);
  rt::Object &closureOf(ir::ClassOp of);

  /// Takes note of classes that are new. Returns whether types have become cyclic that were not.
  bool addClasses(ArrayRef<ir::ClassOp> added);
  bool mayBeCyclic(Type type) { return graph.mayBeCyclic(type); }

  bool hasStatics(mlir::StringAttr of) const;
  /// Whether a static field of a reference type has been initialized and is not null.
  bool holdsObject(mlir::StringAttr of, size_t field) const;
  void releaseStatics(mlir::StringAttr of);
  /// Of all classes, with the cycles that they held.
  void releaseStatics();
  void forgetMethods();

  /// Becomes the `owner` of the types that are made from now on.
  void *owner = nullptr;

private:
  /// These leave the fields of the classes that they meet to `describeClasses`.
  rt::TypeInfo &classNamed(mlir::StringAttr name);
  const rt::TypeInfo &find(Type type);
  void describeClasses();
  void markIfCyclic(rt::TypeInfo &info, Type type);

  mlir::SymbolTable &symbols;
  FindMethod findMethod;
  Run run;
  TypeGraph graph;
  std::deque<rt::TypeInfo> storage;
  DenseMap<Type, rt::TypeInfo *> types;
  DenseMap<mlir::StringAttr, rt::TypeInfo *> classes;
  SmallVector<ir::ClassOp> undescribed;
  DenseMap<mlir::StringAttr, std::unique_ptr<rt::Statics>> statics;
  DenseMap<mlir::StringAttr, rt::Object *> strings;
  DenseMap<mlir::StringAttr, rt::Object *> closures;
};

} // namespace oblea
