// Builds and plans DAGs without a program, and without machine code.
#pragma once

#include "passes/cpu/Steps.h"
#include "passes/dag/DagBuilder.h"
#include "passes/fusion/Fusion.h"
#include "passes/plan/Planner.h"
#include "passes/rules/Rules.h"

namespace oblea::testing {

class TestContext : public mlir::MLIRContext {
public:
  TestContext() : mlir::MLIRContext(Threading::DISABLED) {
    mlir::DialectRegistry registry;
    registerRules(registry);
    appendDialectRegistry(registry);
    loadDialect<ir::ObleaDialect>();
  }
};

class TestDag {
public:
  explicit TestDag(TestContext &context) : op(emptyDag(context)), dag(*op->getBody()) {}

  Value argument(ArrayRef<int64_t> shape) {
    int64_t number = arguments++;
    return dag.argument(number, shape, {}, mlir::Float32Type::get(dag.context()), number);
  }

  /// A stack of layers, of about ten nodes each: a product with its epilogue, a softmax, and a
  /// skip.
  Value layers(Value x, int64_t count) {
    using ir::MapKind;
    Value weight = argument({32, 32});
    Value bias = argument({32});
    for (int64_t i = 0; i < count; ++i) {
      Value y = dag.map(MapKind::Tanh, dag.map(MapKind::Add, {dag.matmul(x, weight), bias}));
      Value e = dag.map(MapKind::Exp, y);
      Value share = dag.map(MapKind::Div, {e, dag.reduce(ir::ReduceKind::Sum, e, 1, 2)});
      x = dag.map(MapKind::Add, {x, dag.map(MapKind::Mul, {share, y})});
      x = dag.map(MapKind::Neg, x);
    }
    return x;
  }

  void finish(ArrayRef<Value> results) { dag.output(results); }

  rt::Plan &plan(const FusionOptions &options = {}) {
    visits = std::optional<size_t>(fuse(*op, options)).value();
    if (failed(planDag(*op)))
      std::abort();
    exported = exportPlan(*op, {});
    auto noCode = std::make_shared<const rt::KernelCode>();
    cpu::completeSteps(exported, {}, [&](const CodeRequest &) { return noCode; });
    return *exported.plan;
  }

  mlir::OwningOpRef<ir::DagOp> op;
  DagBuilder dag;
  size_t visits = 0;

private:
  static ir::DagOp emptyDag(mlir::MLIRContext &context) {
    mlir::OpBuilder builder(&context);
    return ir::DagOp::create(builder, builder.getUnknownLoc(), "test");
  }

  int64_t arguments = 0;
  ExportedPlan exported;
};

} // namespace oblea::testing
