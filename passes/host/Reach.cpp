#include "passes/host/Reach.h"

#include "passes/legality/Fusibility.h"

#include <deque>

namespace oblea::host {
namespace {

/// Beyond this many ops, tuning a function takes longer than it is likely to save.
constexpr size_t largestTuned = 3000;
constexpr size_t largestInlined = 40;

struct Summary {
  struct Call {
    Operation *callee;
    bool inHotLoop;
  };
  SmallVector<Call> calls;
  size_t size = 0;
  bool hasHotLoop = false;
  bool dispatches = false;
  bool recursive = false;
  enum : uint8_t { Unvisited, Open, Closed } visit = Unvisited;
};

void summarize(mlir::SymbolTable &symbols, Operation *parent, bool inHotLoop, Summary &summary) {
  for (mlir::Region &region : parent->getRegions()) {
    for (Operation &op : region.front()) {
      ++summary.size;
      summary.dispatches = summary.dispatches || isa<ir::DispatchOp>(op);
      if (auto call = dyn_cast<ir::CallOp>(op))
        if (Operation *callee = resolveCallee(symbols, call.getCalleeAttr().getAttr());
            isa<ir::FuncOp>(callee))
          summary.calls.push_back({callee, inHotLoop});
      auto loop = dyn_cast<ir::LoopOp>(op);
      bool hot = loop && isHotLoop(symbols, loop);
      summary.hasHotLoop = summary.hasHotLoop || hot;
      summarize(symbols, &op, inHotLoop || hot, summary);
    }
  }
}

class CallGraph {
public:
  explicit CallGraph(mlir::SymbolTable &symbols) : symbols(symbols) {}

  Summary &summaryOf(Operation *function) {
    Summary *&summary = summaries[function];
    if (!summary) {
      summary = &storage.emplace_back();
      summarize(symbols, function, false, *summary);
    }
    return *summary;
  }

  /// Marks one function of each cycle, which is enough to heat the others.
  void findRecursion(Operation *root, llvm::function_ref<Heat(Operation *)> compiled) {
    SmallVector<std::pair<Summary *, size_t>> path = {{&summaryOf(root), 0}};
    path.back().first->visit = Summary::Open;
    while (!path.empty()) {
      auto &[caller, next] = path.back();
      if (next == caller->calls.size()) {
        caller->visit = Summary::Closed;
        path.pop_back();
        continue;
      }
      Operation *function = caller->calls[next++].callee;
      if (compiled(function) != Heat::Unreached)
        continue;
      Summary &callee = summaryOf(function);
      callee.recursive = callee.recursive || callee.visit == Summary::Open;
      if (callee.visit == Summary::Unvisited) {
        callee.visit = Summary::Open;
        path.emplace_back(&callee, 0);
      }
    }
  }

private:
  mlir::SymbolTable &symbols;
  DenseMap<Operation *, Summary *> summaries;
  std::deque<Summary> storage;
};

} // namespace

Operation *resolveCallee(mlir::SymbolTable &symbols, mlir::StringAttr name) {
  while (true) {
    Operation *callee = symbols.lookup(name);
    auto transform = dyn_cast<ir::TransformOp>(callee);
    if (!transform || !ir::onlySteers(transform.getKind()))
      return callee;
    name = transform.getTargetAttr().getAttr();
  }
}

bool isHotLoop(mlir::SymbolTable &symbols, ir::LoopOp loop) {
  return llvm::none_of(loop.getAction().front(), [&](Operation &op) {
    if (auto call = dyn_cast<ir::CallOp>(op))
      return isa<ir::TransformOp>(resolveCallee(symbols, call.getCalleeAttr().getAttr()));
    auto builtin = dyn_cast<ir::BuiltinOp>(op);
    return builtin && builtin.getEffect() && !setsElement(builtin);
  });
}

llvm::MapVector<Operation *, Reached> reach(mlir::SymbolTable &symbols, Operation *root, Heat heat,
                                            llvm::function_ref<Heat(Operation *)> compiled) {
  CallGraph graph(symbols);
  graph.findRecursion(root, compiled);
  llvm::MapVector<Operation *, Reached> found;
  std::deque<std::pair<Operation *, Heat>> work = {{root, heat}};
  for (; !work.empty(); work.pop_front()) {
    auto [function, wanted] = work.front();
    if (compiled(function) >= wanted)
      continue;
    const Summary &summary = graph.summaryOf(function);
    Reached &entry = found[function];
    if (entry.heat >= wanted)
      continue;
    entry.heat = summary.recursive ? Heat::Hot : wanted;
    entry.tuned = summary.size <= largestTuned && (entry.heat == Heat::Hot || summary.hasHotLoop);
    entry.inlinable = entry.tuned && summary.size <= largestInlined && summary.calls.empty() &&
                      !summary.dispatches;
    for (auto [callee, inHotLoop] : summary.calls)
      work.emplace_back(callee, inHotLoop ? Heat::Hot : entry.heat);
  }
  return found;
}

} // namespace oblea::host
