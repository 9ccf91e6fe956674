// Which types can be part of a cycle. A class leads to the types of its fields and an array to that
// of its items. The type of a field leads to each class that fits it: the subclasses of a class,
// the implementations of an interface, and the closures of a function type, whose fields are
// captures. A class or an array type is *cyclic* if it leads back to itself.
#pragma once

#include "mlir-dialects/Dialect.h"
#include "llvm/ADT/PointerUnion.h"

#include <deque>

namespace oblea {

class TypeGraph {
public:
  explicit TypeGraph(mlir::SymbolTable &symbols) : symbols(symbols) {}

  /// Every class of the program must be added before any code runs that knows of it. Returns
  /// whether that changed an answer which has been given; one can only change to true.
  bool add(ArrayRef<ir::ClassOp> classes);

  /// Of the class's own instances.
  bool isCyclic(ir::ClassOp of);
  /// Whether a value of this type may be an object of a cyclic type.
  bool mayBeCyclic(Type type);

  struct Node {
    /// Without those that were settled before it, none of which leads back to it.
    SmallVector<Node *, 2> successors;
    bool isSettled = false;
    bool answer = false;
  };

private:
  using Subject = llvm::PointerUnion<Operation *, Type>;

  SmallVector<Type> typesThatFit(ir::ClassOp of);
  SmallVector<Subject> successorsOf(Subject subject);
  bool answerFor(Subject subject);

  mlir::SymbolTable &symbols;
  DenseMap<Type, SmallVector<Operation *>> classesThatFit;
  /// Only what has been asked about, and all that it leads to.
  DenseMap<Subject, Node *> nodes;
  std::deque<Node> storage;
};

} // namespace oblea
