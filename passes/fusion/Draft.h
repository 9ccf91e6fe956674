// Kernels while they are being put together, and what the fuser knows about each node.
#pragma once

#include "passes/dag/Interfaces.h"
#include "passes/fusion/Demands.h"
#include "passes/fusion/Factors.h"
#include "passes/fusion/Fusion.h"
#include "passes/fusion/IndexSpace.h"
#include "llvm/ADT/SetVector.h"

#include <deque>

namespace oblea::fusion {

/// Kernels are numbered in the order in which they run.
constexpr int none = -1;

/// What must have happened before a node can be computed.
struct Needs {
  /// The last kernel that must be complete.
  int after = none;
  /// The last kernel that it needs totals of. A scalar can still be computed as that kernel ends.
  int totals = none;
  /// The last kernel that it reads point by point, and so can be part of.
  int with = none;
  /// It has one element per row of `with`, not one per point.
  bool perRow = false;
};

struct NodeInfo {
  /// As those who use the node see it.
  Needs needs;
  /// Of computing it from what is in memory; sharing is not discounted.
  int64_t cost = 0;
  /// The longest chain of primitives since something that is in memory.
  int64_t depth = 0;
  /// How often, along such a chain, a shared value is read through a view. Each time can double the
  /// positions at which what lies below has to be computed.
  int64_t forks = 0;
  /// It is computed from a shared value that `forks` has yet to count, so a view of it is a fork.
  bool shares = false;
  /// The most views along such a chain that each add index arithmetic.
  int64_t views = 0;
  /// It is a stored view that its users read from memory, where they would look through any other.
  bool endsViews = false;
  /// It is a short formula of scalar inputs alone, such as an optimizer's step size.
  bool isSetting = false;
  /// How many of its last elements follow each other by one stride in all that it is computed from.
  int64_t run = INT64_MAX;
  /// It follows from a few small inputs alone, such as the scales of a batch norm.
  bool isTable = false;
  /// The first few costly values that it has broadcast.
  SmallVector<Value, 2> spread;
  /// Set if the node must be computed into memory, with the reason.
  StringRef storedBecause;
  /// The kernel that owns it, and its value there.
  int home = none;
  Value atHome;
  /// It follows from a matrix product through nodes that nothing else uses.
  bool extendsProduct = false;
  /// The last product that it is computed from, and whether there are others.
  Operation *product = nullptr;
  bool joinsProducts = false;
};

/// Whether the node is a step that no kernel is part of, on row-major operands. It may be null.
inline bool runsAlone(Operation *op) {
  return op && (isa<Routine, ir::PushOp, ir::PopOp>(op) ||
                (op->getNumRegions() != 0 && !isa<ir::KernelOp, ir::IterateOp>(op)));
}

struct Draft {
  Draft(ArrayRef<int64_t> extents, Value origin, StringRef boundary)
      : extents(extents), origin(origin), runsAlone(fusion::runsAlone(origin.getDefiningOp())),
        boundary(boundary), builder(origin.getContext()),
        space(extents, &builder, origin.getLoc()) {
    builder.setInsertionPointToEnd(body.get());
  }

  int64_t size() const { return ir::sizeOf(extents); }
  int64_t columns() const { return extents.back(); }
  int64_t rows() const { return ir::sizeOf(ArrayRef(extents).drop_back()); }
  bool isProduct() const { return origin.getDefiningOp<ir::MatmulOp>(); }

  Shape extents;
  /// The first root.
  Value origin;
  bool runsAlone;
  StringRef boundary;
  bool hasRow = false;
  bool hasTotal = false;
  /// Its reductions are sequential.
  bool folds = false;
  /// One for each of `extents`, unless it is empty.
  Limits limits;
  /// The axes that its column reductions run down.
  std::optional<std::pair<int64_t, int64_t>> columnAxes;

  std::unique_ptr<mlir::Block> body = std::make_unique<mlir::Block>();
  size_t opCount = 0;
  mlir::OpBuilder builder;
  IndexSpace space;
  /// Nodes of the DAG. A matmul's operands come first, and may be the same. With each, whether it
  /// is an input that is read where it lies, even if it is stored as well.
  SmallVector<std::pair<Value, bool>> inputs;
  DenseMap<Value, unsigned> inputNumbers;
  llvm::SetVector<Value> outputs;
  DenseMap<std::pair<Value, const Position *>, Value> values;
};

/// A node to compute at one position. It is taken up again until its operands are there.
struct Task {
  Value node;
  const Position *at;
  /// For a view.
  const Position *source = nullptr;
  Value inside;
};

/// As `KernelOp` has them.
struct KernelAxes {
  Shape extents;
  int64_t groups;
  mlir::IntegerAttr sumColumns;
};

/// Puts the group axes first, and merges the neighbours that every access treats as one. Makes the
/// draft's limits follow.
KernelAxes arrangeAxes(Draft &draft, bool forGpu);

/// The fuser's state. `Storing.cpp` and `Policy.cpp` decide, and `Drafting.cpp` writes the kernels'
/// bodies.
class Fuser {
public:
  Fuser(mlir::Block &block, bool contract, const FusionOptions &options);
  /// Gives the number of visits, or null if the kernels would be too large.
  std::optional<size_t> run();

private:
  // Storing.cpp

  void markStored();
  void markRepeated(Operation *op);
  void markTaps(Operation *op);
  void markOverwritten();
  void store(Value value, StringRef reason);

  // Policy.cpp

  Needs needsOf(Operation *op);
  Limits limitsOf(Value root);
  /// `needs`, once the root's limits are in memory.
  Needs withLimits(Value root, Needs needs);
  Needs throughView(Operation *view, Needs source);
  void visit(Operation *op);
  void visitStored(Value value);
  /// Copies a strided input that has to be row-major.
  void visitInputsOf(Operation *op);
  /// Why the node cannot be part of the kernel, or nothing.
  StringRef obstacle(int kernel, Value root, const Needs &needs);
  StringRef reductionObstacle(const Draft &draft, ir::ReduceOp op);
  bool sharesData(int kernel, Value value);
  int place(Value root, const Needs &given);
  bool isWorthStoring(const NodeInfo &node) const;
  int addDraft(ArrayRef<int64_t> extents, Value origin, StringRef boundary);

  // Drafting.cpp

  void draftMatmul(ir::MatmulOp op);
  void draftRoot(int kernel, Value root);
  Value evaluate(int kernel, Value node, const Position *at);
  Value step(int kernel, Task &task, SmallVector<Task> &waiting);
  /// Makes the node an input of the kernel, and gives its number there.
  unsigned inputFor(Draft &draft, Value node);
  mlir::DenseI64ArrayAttr inputsFor(Draft &draft, ArrayRef<Value> limits);
  Value load(Draft &draft, Value node, const Position *at);
  Value compute(int kernel, Task &task, SmallVector<Task> &waiting);
  /// Has the node's own kernel write it.
  void keep(Value node);

  // Emit.cpp

  void emitKernels();

  NodeInfo &info(Value value) { return nodes.find(value)->second; }

  mlir::Block &block;
  /// The effects, and then the output.
  SmallVector<Operation *> sinks;
  FusionOptions options;
  bool contract;
  size_t visits = 0;
  /// The values in all kernels so far.
  size_t drafted = 0;
  DenseMap<Value, NodeInfo> nodes;
  DenseMap<Value, Limits> demands;
  /// The settings and tables that are computed before all else.
  llvm::SetVector<Operation *> settings;
  std::deque<Draft> drafts;
  /// The latest kernel of each size and row length.
  DenseMap<std::pair<int64_t, int64_t>, int> latest;
};

inline bool isView(Operation *op) { return llvm::isa_and_present<View>(op); }
inline bool isInput(Value value) { return isa<mlir::BlockArgument>(value); }

inline ir::Extent extentOf(ir::ReduceOp op) {
  if (ir::isSequential(op))
    return ir::Extent::Column;
  return ir::classifyReduction(ir::shapeOf(op.getSource()), op.getFirst(), op.getLast()).value();
}

} // namespace oblea::fusion
