#include "passes/program/TypeGraph.h"

#include "llvm/ADT/SCCIterator.h"

// NOLINTBEGIN(readability-identifier-naming): LLVM names these.
template <> struct llvm::GraphTraits<oblea::TypeGraph::Node *> {
  using NodeRef = oblea::TypeGraph::Node *;
  using ChildIteratorType = NodeRef *;
  static NodeRef getEntryNode(NodeRef node) { return node; }
  static ChildIteratorType child_begin(NodeRef node) { return node->successors.begin(); }
  static ChildIteratorType child_end(NodeRef node) { return node->successors.end(); }
};
// NOLINTEND(readability-identifier-naming)

namespace oblea {
namespace {

bool mayHoldObjects(Type type) {
  auto array = dyn_cast<ir::ArrayType>(type);
  return array ? mayHoldObjects(array.getItem()) : isa<ir::ObjectType, mlir::FunctionType>(type);
}

auto fieldTypesOf(ir::ClassOp of) { return of.getFieldTypes().getAsValueRange<mlir::TypeAttr>(); }

} // namespace

/// None for a class that leads nowhere, nor for the holder of static fields.
SmallVector<Type> TypeGraph::typesThatFit(ir::ClassOp of) {
  if (llvm::none_of(fieldTypesOf(of), mayHoldObjects))
    return {};
  if (of.getClosure()) {
    // Its method's receiver has the type of the function.
    auto apply = of.getMethods().getAs<mlir::FlatSymbolRefAttr>(ir::applySelector);
    return {ir::signatureOf(symbols.lookup(apply.getAttr())).getInput(0)};
  }
  SmallVector<Type> types;
  for (auto supertype : of.getSupertypes().getAsRange<mlir::StringAttr>())
    types.push_back(ir::ObjectType::get(of.getContext(), supertype));
  return types;
}

bool TypeGraph::add(ArrayRef<ir::ClassOp> classes) {
  bool extendsKnownType = false;
  for (ir::ClassOp of : classes) {
    for (Type type : typesThatFit(of)) {
      classesThatFit[type].push_back(of);
      extendsKnownType = extendsKnownType || nodes.contains(type);
    }
  }
  if (!extendsKnownType)
    return false;
  auto earlierNodes = std::exchange(nodes, decltype(nodes)());
  std::deque<Node> earlierStorage = std::exchange(storage, {});
  bool changed = false;
  for (auto [subject, earlier] : earlierNodes)
    changed = answerFor(subject) != earlier->answer || changed;
  return changed;
}

SmallVector<TypeGraph::Subject> TypeGraph::successorsOf(Subject subject) {
  SmallVector<Subject> found;
  if (auto *of = dyn_cast<Operation *>(subject))
    llvm::append_range(
        found, llvm::make_filter_range(fieldTypesOf(cast<ir::ClassOp>(of)), mayHoldObjects));
  else if (auto array = dyn_cast<ir::ArrayType>(cast<Type>(subject)))
    found.push_back(array.getItem());
  else
    llvm::append_range(found, classesThatFit.lookup(cast<Type>(subject)));
  return found;
}

bool TypeGraph::answerFor(Subject subject) {
  if (Node *known = nodes.lookup(subject))
    return known->answer;
  SmallVector<Subject> fresh;
  auto nodeOf = [&](Subject found) {
    Node *&node = nodes[found];
    if (!node) {
      node = &storage.emplace_back();
      fresh.push_back(found);
    }
    return node;
  };
  Node *root = nodeOf(subject);
  for (size_t i = 0; i < fresh.size(); ++i)
    for (Subject next : successorsOf(fresh[i]))
      if (Node *successor = nodeOf(next); !successor->isSettled)
        nodes.lookup(fresh[i])->successors.push_back(successor);

  for (auto component = llvm::scc_begin(root); !component.isAtEnd(); ++component) {
    bool hasCycle = component.hasCycle();
    for (Node *node : *component) {
      node->isSettled = true;
      node->answer = hasCycle;
    }
  }
  // A type that is on no cycle itself may still be that of a class which is.
  for (Subject found : fresh)
    if (auto type = dyn_cast<Type>(found))
      for (Operation *of : classesThatFit.lookup(type))
        nodes.lookup(found)->answer |= nodes.lookup(of)->answer;
  return root->answer;
}

bool TypeGraph::isCyclic(ir::ClassOp of) {
  return !typesThatFit(of).empty() && answerFor(of.getOperation());
}

bool TypeGraph::mayBeCyclic(Type type) { return mayHoldObjects(type) && answerFor(type); }

} // namespace oblea
