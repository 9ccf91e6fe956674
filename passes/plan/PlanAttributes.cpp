#include "passes/plan/PlanAttributes.h"

#include "mlir-dialects/Reporting.h"
#include "passes/dag/DagBuilder.h"
#include "passes/dag/Interfaces.h"
#include "passes/plan/Schedule.h"
#include "runtime/plan/Names.h"
#include "llvm/ADT/TypeSwitch.h"

namespace oblea {
namespace {

using namespace ir;

void exportPrologue(DagOp dag, const Imports &imports, rt::Plan &plan) {
  for (InstructionAttr step : itemsOf<InstructionAttr>(dag.getPrologueAttr()))
    plan.prologue.push_back({rt::parseWord<rt::Opcode>(step.getOpcode()).value(),
                             toDType(step.getScalar()), static_cast<int32_t>(step.getA()),
                             static_cast<int32_t>(step.getB()), static_cast<int32_t>(step.getC()),
                             step.getStatics()
                                 ? std::bit_cast<int64_t>(imports.staticsNamed(step.getStatics()))
                                 : step.getImmediate()});
}

void exportTables(DagOp dag, rt::Plan &plan) {
  for (InputAttr input : itemsOf<InputAttr>(dag.getInputsAttr())) {
    if (!input.getTable())
      continue;
    ArrayRef<char> bytes = input.getTable().getRawData();
    plan.constants.resize(std::max(plan.constants.size(), input.getWhere() + bytes.size()));
    llvm::copy(bytes, plan.constants.begin() + input.getWhere());
  }
}

rt::Node exportValue(ValueAttr value, const Imports &imports, ArrayRef<int32_t> outputBuffers) {
  rt::Node node{.kind = rt::parseWord<rt::Node::Kind>(value.getKind()).value(),
                .type = imports.typeNamed(value.getOf()),
                .index = value.getIndex(),
                .children = value.getChildren().vec(),
                .layout = layoutOf(value.getExtents(), value.getStrides()),
                .readOnly = value.getReadOnly(),
                .text = value.getText() ? value.getText().str() : ""};
  for (int32_t output : value.getOutputs()) {
    if (node.kind == rt::Node::Element || node.kind == rt::Node::Corner)
      node.index = outputBuffers[output];
    else if (node.kind == rt::Node::Batch)
      node.children.push_back(outputBuffers[output]);
  }
  return node;
}

/// Each is a new tensor.
void exportOutputs(mlir::Block &block, rt::Plan &plan) {
  for (Value output : block.getTerminator()->getOperands())
    plan.nodes.push_back(
        {.kind = rt::Node::Tensor, .type = &rt::tensorType(toDType(elementOf(output)))});
}

void exportValues(DagOp dag, const Imports &imports, rt::Plan &plan) {
  for (ValueAttr value : itemsOf<ValueAttr>(dag.getValuesAttr()))
    plan.nodes.push_back(exportValue(value, imports, dag.getPlanAttr().getOutputs()));
  if (!dag.getValuesAttr())
    exportOutputs(*dag.getBody(), plan);
  for (WriteAttr write : itemsOf<WriteAttr>(dag.getWritesAttr()))
    plan.writes.push_back({static_cast<int32_t>(write.getObject()), write.getIndex(),
                           static_cast<int32_t>(write.getValue()),
                           static_cast<int32_t>(write.getIndexValue())});
  for (InitializationAttr first : itemsOf<InitializationAttr>(dag.getInitializationsAttr()))
    plan.initializations.push_back({imports.staticsNamed(first.getStatics()),
                                    static_cast<int32_t>(first.getValue()),
                                    static_cast<int32_t>(first.getCondition())});
  plan.result = dag.getReturns() ? static_cast<int32_t>(*dag.getReturns()) : -1;
}

rt::CheckStep describeCheck(CheckOp op) {
  rt::CheckStep check{.code = rt::parseErrorCode(op.getCode()).value(),
                      .trace = traceOf(op.getLoc())};
  for (StringRef piece : op.getPieces().getAsValueRange<mlir::StringAttr>())
    check.pieces.push_back(piece.str());
  for (Value value : op.getShown())
    check.types.push_back(toDType(elementOf(value)));
  for (FormatAttr format : itemsOf<FormatAttr>(op.getFormatsAttr()))
    check.formats.push_back(
        {static_cast<char>(format.getAlign()), format.getPlus(), format.getZeroPad(),
         format.getGrouped(), static_cast<int>(format.getWidth()),
         static_cast<int>(format.getPrecision()), static_cast<char>(format.getStyle())});
  check.formats.resize(check.types.size());
  return check;
}

std::vector<rt::Jump> jumpsOf(ProductOp product, int64_t side) {
  std::vector<rt::Jump> found;
  for (ArrayRef<int64_t> jumps = product.getJumps().value_or(ArrayRef<int64_t>()); !jumps.empty();
       jumps = jumps.drop_front(3))
    if (jumps[0] == side)
      found.push_back({jumps[1], jumps[2]});
  return found;
}

rt::MatmulStep describeProduct(ProductOp product) {
  ArrayRef<int64_t> sizes = product.getShape().take_back(3);
  return {.type = toDType(product.getType()),
          .batch = product.getShape().drop_back(3).vec(),
          .m = sizes[0],
          .n = sizes[1],
          .k = sizes[2],
          .a = describeFactor(product, 0),
          .b = describeFactor(product, 1),
          .limits = product.getLimits().value_or(ArrayRef<int64_t>()).vec()};
}

rt::LoopStep describeLoop(RepeatOp loop) {
  rt::LoopStep step;
  auto pushes = llvm::to_vector(loop.getOps<PushOp>());
  step.records = !pushes.empty();
  auto tape = pushes.size() == 1 ? dyn_cast<mlir::BlockArgument>(pushes[0].getTape()) : nullptr;
  if (tape && sizeOf(tape) == 1 && tape.getArgNumber() < loop.getNumResults() &&
      loop.getNext()[tape.getArgNumber()] == pushes[0] && loop.getOps<PopOp>().empty())
    step.tape = static_cast<int32_t>(tape.getArgNumber());
  if (loop.getPlanAttr())
    step.next = loop.getPlanAttr().getOutputs().vec();
  return step;
}

rt::TapeStep describeTape(Operation *op, mlir::ValueRange entries) {
  rt::TapeStep step{isa<PushOp>(op), sizeOf(op->getOperand(0))};
  for (Value entry : entries)
    step.bytes.push_back(bytesOf(entry) / step.tapes);
  return step;
}

decltype(rt::Step::work) describeWork(Operation *op) {
  if (auto loop = dyn_cast<RepeatOp>(op))
    return describeLoop(loop);
  if (auto push = dyn_cast<PushOp>(op))
    return describeTape(op, push.getEntries());
  if (auto pop = dyn_cast<PopOp>(op))
    return describeTape(op, pop.getEntries());
  if (auto kernel = dyn_cast<KernelOp>(op)) {
    auto products = kernel.getOps<ProductOp>();
    if (products.empty())
      return rt::KernelStep();
    return describeProduct(*products.begin());
  }
  if (auto check = dyn_cast<CheckOp>(op))
    return describeCheck(check);
  if (auto copy = dyn_cast<CopyOp>(op)) {
    Value value = copy.getValue();
    if (copy.getPositions())
      return rt::CopyStep{toDType(elementOf(value)), layoutOf(*copy.getWithin(), copy.getStrides()),
                          sizeOf(value)};
    return rt::CopyStep{toDType(elementOf(value)), copy.getStrides()
                                                       ? layoutOf(shapeOf(value), copy.getStrides())
                                                       : layoutOf(sizeOf(value), std::nullopt)};
  }
  return cast<Routine>(op).describe();
}

rt::Step exportStep(Operation *op, StepAttr place) {
  rt::Step step{.work = describeWork(op),
                .buffers = place.getBuffers().vec(),
                .inputCount = static_cast<int32_t>(op->getNumOperands()),
                .isLaunch = place.getLaunch(),
                .bytes = place.getBytes(),
                .flops = place.getFlops()};
  for (ArrayRef<int32_t> pairs = place.getOverwritable(); !pairs.empty();
       pairs = pairs.drop_front(2))
    step.overwritable.emplace_back(pairs[0], pairs[1]);
  return step;
}

template <typename Owner> void exportSteps(Owner owner, ExportedPlan &exported) {
  rt::Plan &plan = *exported.plan;
  for (BufferAttr buffer : itemsOf<BufferAttr>(owner.getBuffersAttr()))
    plan.buffers.push_back({rt::parseWord<rt::Buffer::Kind>(buffer.getKind()).value(),
                            buffer.getWhere(), buffer.getBytes(), buffer.getStorage()});
  plan.arenaBytes = owner.getPlanAttr().getArena();
  plan.firstCommit = owner.getPlanAttr().getFirstCommit();
  for (Operation &op : *owner.getBody())
    if (op.getDiscardableAttr(stepName))
      exported.origins.push_back(&op);
  plan.steps.reserve(exported.origins.size());
  for (Operation *op : exported.origins) {
    auto place = cast<StepAttr>(op->getDiscardableAttr(stepName));
    plan.steps.push_back(exportStep(op, place));
    plan.schedule.push_back({.after = place.getAfter().vec(),
                             .stream = static_cast<int32_t>(place.getStream()),
                             .events = place.getEvents().vec()});
    if (auto loop = dyn_cast<RepeatOp>(op); loop && loop.getPlanAttr()) {
      ExportedPlan &body = exported.bodies.emplace_back(std::make_shared<rt::Plan>());
      exportOutputs(*loop.getBody(), *body.plan);
      exportSteps(loop, body);
      std::get<rt::LoopStep>(plan.steps.back().work).body = body.plan;
    }
  }
  estimateTimes(plan);
}

} // namespace

rt::MatrixOperand describeFactor(ProductOp product, unsigned number) {
  ArrayRef<int64_t> layout = number == 0 ? product.getLhs() : product.getRhs();
  rt::MatrixOperand operand{.type = toDType(elementOf(product->getParentOp()->getOperand(number))),
                            .offset = layout.front(),
                            .batchStrides = layout.drop_front().drop_back(2).vec(),
                            .rowStride = layout[layout.size() - 2],
                            .columnStride = layout.back(),
                            .isChained = number == 0 ? chainsLeft(product.getChained())
                                                     : chainsRight(product.getChained())};
  operand.rowJumps = jumpsOf(product, 2 * int64_t{number});
  operand.columnJumps = jumpsOf(product, 2 * int64_t{number} + 1);
  ArrayRef<int64_t> pads = product.getPads().value_or(ArrayRef<int64_t>());
  for (int64_t side = 4; !pads.empty(); side += 2, pads = pads.drop_front(5))
    if (pads[0] == number)
      operand.pads.push_back(
          {pads[1], pads[2], pads[3], pads[4], jumpsOf(product, side), jumpsOf(product, side + 1)});
  return operand;
}

bool isReadAtEnd(ValueAttr value) {
  std::optional<rt::Node::Kind> kind = rt::parseWord<rt::Node::Kind>(value.getKind());
  return kind == rt::Node::Element || kind == rt::Node::Batch || kind == rt::Node::Corner;
}

rt::Layout layoutOf(ArrayRef<int64_t> shape, std::optional<ArrayRef<int64_t>> strides) {
  rt::Layout layout = rt::Layout::rowMajor(dims(shape));
  if (strides)
    llvm::copy(*strides, layout.steps.begin());
  return layout;
}

void writePlan(Operation *owner, const rt::Plan &plan, ArrayRef<Operation *> ops,
               ArrayRef<int32_t> outputBuffers) {
  mlir::MLIRContext *context = owner->getContext();
  auto name = mlir::StringAttr::get(context, stepName);
  for (auto [op, step, timing] : llvm::zip_equal(ops, plan.steps, plan.schedule)) {
    SmallVector<int32_t> overwritable;
    for (auto [input, output] : step.overwritable)
      overwritable.append({input, output});
    op->setDiscardableAttr(name, StepAttr::get(context, step.buffers, overwritable, step.isLaunch,
                                               step.bytes, step.flops, timing.after, timing.stream,
                                               timing.events));
  }
  auto buffers =
      llvm::map_to_vector(plan.buffers, [&](const rt::Buffer &buffer) -> mlir::Attribute {
        return BufferAttr::get(context, rt::wordFor(buffer.kind), buffer.where, buffer.bytes,
                               buffer.storage);
      });
  llvm::TypeSwitch<Operation *>(owner).Case<DagOp, RepeatOp>([&](auto op) {
    op.setBuffersAttr(mlir::ArrayAttr::get(context, buffers));
    op.setPlanAttr(PlanAttr::get(context, plan.arenaBytes, plan.firstCommit, outputBuffers));
  });
}

ExportedPlan exportPlan(DagOp dag, const Imports &imports) {
  ExportedPlan exported{std::make_shared<rt::Plan>()};
  rt::Plan &plan = *exported.plan;
  exportPrologue(dag, imports, plan);
  exportTables(dag, plan);
  exportValues(dag, imports, plan);
  exportSteps(dag, exported);
  return exported;
}

} // namespace oblea
