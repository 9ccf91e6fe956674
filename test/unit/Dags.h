// Builds and plans DAGs without a program, and without machine code.
#pragma once

#include "passes/dag/DagBuilder.h"
#include "passes/fusion/Fusion.h"
#include "passes/plan/Planner.h"

namespace oblea::testing {

class TestDag {
public:
  explicit TestDag(mlir::MLIRContext &context)
      : trace{.dag = emptyDag(context), .plan = std::make_shared<rt::Plan>()},
        dag(*trace.dag->getBody()) {}

  Value argument(ArrayRef<int64_t> shape) {
    int64_t number = std::ssize(trace.inputs);
    trace.inputs.push_back({rt::Buffer::Argument, number, ir::sizeOf(shape) * 4, number});
    return dag.input(number, shape, ir::rowMajorStrides(shape),
                     mlir::Float32Type::get(dag.context()));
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

  void finish(ArrayRef<Value> results) {
    for (Value result : results) {
      trace.outputs.push_back({OutputUse::Fill, static_cast<int32_t>(trace.plan->nodes.size())});
      trace.plan->nodes.push_back(
          {.kind = rt::Node::Tensor, .type = &rt::tensorType(ir::toDType(ir::elementOf(result)))});
    }
    dag.output(results);
  }

  rt::Plan &plan(const FusionOptions &options = {}) {
    NoCode code;
    visits = fuse(*trace.dag, options).value_or(0);
    buildPlan(trace, code, {});
    return *trace.plan;
  }

  Trace trace;
  DagBuilder dag;
  size_t visits = 0;

private:
  static ir::DagOp emptyDag(mlir::MLIRContext &context) {
    context.loadDialect<ir::ObleaDialect>();
    mlir::OpBuilder builder(&context);
    auto op = ir::DagOp::create(builder, builder.getUnknownLoc(), "test", false);
    op.getRegion().emplaceBlock();
    return op;
  }
};

} // namespace oblea::testing
