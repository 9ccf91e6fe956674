// The text and the verifiers of `oblea.dag`, its attributes, its effects and its loops.
#include "mlir-dialects/Dialect.h"
#include "runtime/plan/Names.h"

namespace oblea::ir {
namespace {

using mlir::ArrayAttr;
using mlir::ParseResult;
using EmitError = llvm::function_ref<mlir::InFlightDiagnostic()>;

/// `name [...]`, with an item to a line.
template <typename Attr>
void printSection(mlir::OpAsmPrinter &printer, StringRef name, ArrayAttr list) {
  if (!list)
    return;
  printer << ' ' << name << " [";
  llvm::interleave(
      itemsOf<Attr>(list),
      [&](Attr item) {
        printer.printNewline();
        // An item begins with a space of its own, which completes the indent.
        printer << ' ';
        printer.printStrippedAttrOrType(item);
      },
      [&] { printer << ','; });
  printer.printNewline();
  printer << ']';
}

template <typename Attr>
ParseResult parseSection(mlir::OpAsmParser &parser, StringRef name, ArrayAttr &list) {
  if (failed(parser.parseOptionalKeyword(name)))
    return success();
  SmallVector<mlir::Attribute> items;
  ParseResult parsed = parser.parseCommaSeparatedList(mlir::AsmParser::Delimiter::Square, [&] {
    return success(static_cast<bool>(items.emplace_back(Attr::parse(parser, {}))));
  });
  if (succeeded(parsed))
    list = parser.getBuilder().getArrayAttr(items);
  return parsed;
}

ParseResult parseNumber(mlir::OpAsmParser &parser, StringRef name, mlir::IntegerAttr &number) {
  if (failed(parser.parseOptionalKeyword(name)))
    return success();
  return parser.parseAttribute(number, parser.getBuilder().getI64Type());
}

template <typename Enum>
LogicalResult verifyWord(EmitError emitError, StringRef word, StringRef what) {
  return rt::parseWord<Enum>(word) ? success() : emitError() << "'" << word << "' is no " << what;
}

bool isBelow(int64_t number, size_t limit) { return number >= 0 && std::cmp_less(number, limit); }

bool allBelow(ArrayRef<int32_t> numbers, size_t limit) {
  return llvm::all_of(numbers, [&](int32_t number) { return isBelow(number, limit); });
}

size_t lengthOf(ArrayAttr list) { return list ? list.size() : 0; }

LogicalResult verifyInputs(DagOp dag) {
  if (lengthOf(dag.getInputsAttr()) != dag.getBody()->getNumArguments())
    return dag.emitOpError("needs a place for each input");
  for (Value input : dag.getBody()->getArguments()) {
    auto type = dyn_cast<mlir::RankedTensorType>(input.getType());
    if (!type || !type.hasStaticShape() || !isScalar(type.getElementType()))
      return dag.emitOpError("needs inputs that are tensors of static shape");
    InputAttr place = inputOf(input);
    if (std::ssize(stridesOfInput(input)) != type.getRank())
      return dag.emitOpError("needs one stride per axis of an input");
    mlir::DenseArrayAttr table = place.getTable();
    if (table && (table.getSize() != sizeOf(input) || table.getElementType() != elementOf(input)))
      return dag.emitOpError("needs a table that holds the elements of its input");
    if (rt::parseWord<rt::Buffer::Kind>(place.getKind()) == rt::Buffer::Operand &&
        (sizeOf(input) != 1 || !isBelow(place.getWhere(), lengthOf(dag.getPrologueAttr()))))
      return dag.emitOpError("needs a scalar from a slot of its prologue for each operand");
  }
  return success();
}

/// A corner's outputs are its lengths that are no constants, and then its elements.
bool isWholeCorner(DagOp dag, ValueAttr value) {
  auto kindOf = [](mlir::Attribute each) {
    return rt::parseWord<rt::Node::Kind>(cast<ValueAttr>(each).getKind());
  };
  if (kindOf(value) != rt::Node::Corner)
    return true;
  auto open = llvm::count_if(value.getChildren(), [&](int32_t length) {
    return kindOf(dag.getValuesAttr()[length]) != rt::Node::Constant;
  });
  return value.getChildren().size() == value.getExtents().size() &&
         std::ssize(value.getOutputs()) == open + 1;
}

LogicalResult verifyValues(DagOp dag, OutputOp output) {
  size_t count = lengthOf(dag.getValuesAttr());
  bool valid = !dag.getReturns() || *dag.getReturns() < count;
  for (ValueAttr value : itemsOf<ValueAttr>(dag.getValuesAttr()))
    valid = valid && allBelow(value.getChildren(), count) &&
            allBelow(value.getOutputs(), output.getNumOperands()) && isWholeCorner(dag, value);
  for (WriteAttr write : itemsOf<WriteAttr>(dag.getWritesAttr()))
    valid =
        valid && isBelow(write.getValue(), count) && isBelow(write.getIndexValue() + 1, count + 1);
  for (InitializationAttr first : itemsOf<InitializationAttr>(dag.getInitializationsAttr()))
    valid = valid && isBelow(first.getValue(), count) && isBelow(first.getCondition(), count);
  return require(dag, valid, "names a value or an output that it does not have");
}

template <typename Owner> LogicalResult verifySteps(Owner dag, OutputOp output) {
  size_t buffers = lengthOf(dag.getBuffersAttr());
  PlanAttr plan = dag.getPlanAttr();
  if (plan && (plan.getOutputs().size() != output.getNumOperands() ||
               !allBelow(plan.getOutputs(), buffers)))
    return dag.emitOpError("needs a buffer for each output");
  size_t earlier = 0;
  for (Operation &op : *dag.getBody()) {
    mlir::Attribute attribute = op.getDiscardableAttr(stepName);
    if (!attribute)
      continue;
    auto step = dyn_cast<StepAttr>(attribute);
    if (!step || !plan ||
        !(isa<KernelOp, CheckOp, CopyOp, RepeatOp, PushOp, PopOp>(op) ||
          op.hasTrait<trait::IsRoutine>()))
      return op.emitOpError("cannot be a step of a plan");
    size_t used = op.getNumOperands() + (isa<CopyOp>(op) ? 1 : op.getNumResults());
    if (step.getBuffers().size() != used || !allBelow(step.getBuffers(), buffers) ||
        step.getOverwritable().size() % 2 != 0 || !allBelow(step.getOverwritable(), used))
      return op.emitOpError("needs a buffer for each operand and result");
    if (!allBelow(step.getAfter(), earlier) || !allBelow(step.getEvents(), earlier))
      return op.emitOpError("can wait only for earlier steps");
    ++earlier;
  }
  return success();
}

/// Gives the block's end; null after an error.
OutputOp verifyNodes(Operation *owner, mlir::Block &block) {
  auto output = block.empty() ? nullptr : dyn_cast<OutputOp>(block.back());
  if (!output) {
    owner->emitOpError("must end in an output");
    return nullptr;
  }
  for (Operation &op : block)
    if (!llvm::all_of(op.getResultTypes(), llvm::IsaPred<mlir::RankedTensorType>) ||
        (isSink(&op) && !isa<OutputOp, CheckOp, CommitOp, StageOp, CopyOp>(op))) {
      op.emitOpError("cannot be part of a DAG, whose nodes give tensors");
      return nullptr;
    }
  return output;
}

LogicalResult verifyEntries(Operation *op, mlir::ValueRange entries) {
  ArrayRef<int64_t> tapes = shapeOf(op->getOperand(0));
  auto hasTheirAxes = [&](Value entry) { return shapeOf(entry).take_front(tapes.size()) == tapes; };
  return require(op, shapeOf(op->getResult(0)) == tapes && llvm::all_of(entries, hasTheirAxes),
                 "needs entries that have the axes of its tapes first");
}

LogicalResult verifyTarget(auto op) {
  Value positions = op.getPositions();
  if (static_cast<bool>(positions) != op.getWithin().has_value() ||
      (positions && shapeOf(positions) != shapeOf(op.getValue())))
    return op.emitOpError("needs a position for each element and the target's shape, or neither");
  std::optional<ArrayRef<int64_t>> strides = op.getStrides();
  int64_t rank = std::ssize(op.getWithin().value_or(shapeOf(op.getValue())));
  return require(op, !strides || (std::ssize(*strides) == rank && rank <= rt::maxRank),
                 "needs one stride per axis");
}

} // namespace

void DagOp::build(mlir::OpBuilder &builder, mlir::OperationState &state, StringRef name,
                  bool contract) {
  Properties &properties = state.getOrAddProperties<Properties>();
  properties.sym_name = builder.getStringAttr(name);
  properties.contract = contract ? builder.getUnitAttr() : nullptr;
  state.addRegion()->emplaceBlock();
}

void DagOp::print(mlir::OpAsmPrinter &printer) {
  printer << ' ';
  printer.printSymbolName(getSymName());
  printer << '(';
  llvm::interleaveComma(getBody()->getArguments(), printer, [&](mlir::BlockArgument input) {
    printer.printRegionArgument(input);
    printer.printStrippedAttrOrType(inputOf(input));
  });
  printer << ')' << (getContract() ? " contract" : "") << (getFused() ? " fused" : "");
  if (getCasts())
    printer << " casts " << *getCasts();
  printer.printOptionalAttrDictWithKeyword((*this)->getDiscardableAttrDictionary().getValue());
  printer << ' ';
  printer.printRegion(getRegion(), false);
  printSection<InstructionAttr>(printer, "prologue", getPrologueAttr());
  printSection<ValueAttr>(printer, "values", getValuesAttr());
  printSection<WriteAttr>(printer, "writes", getWritesAttr());
  printSection<InitializationAttr>(printer, "initializations", getInitializationsAttr());
  if (getReturns())
    printer << " returns " << *getReturns();
  printSection<BufferAttr>(printer, "buffers", getBuffersAttr());
  if (getPlanAttr()) {
    printer << " plan";
    printer.printStrippedAttrOrType(getPlanAttr());
  }
}

ParseResult DagOp::parse(mlir::OpAsmParser &parser, mlir::OperationState &state) {
  Properties &own = state.getOrAddProperties<Properties>();
  SmallVector<mlir::OpAsmParser::Argument> arguments;
  SmallVector<mlir::Attribute> places;
  auto parseInput = [&] {
    return failure(parser.parseArgument(arguments.emplace_back(), true) ||
                   !places.emplace_back(InputAttr::parse(parser, {})));
  };
  if (parser.parseSymbolName(own.sym_name) ||
      parser.parseCommaSeparatedList(mlir::AsmParser::Delimiter::OptionalParen, parseInput))
    return failure();
  own.inputs = parser.getBuilder().getArrayAttr(places);
  auto flag = [&](StringRef name) {
    return succeeded(parser.parseOptionalKeyword(name)) ? parser.getBuilder().getUnitAttr()
                                                        : nullptr;
  };
  own.contract = flag("contract");
  own.fused = flag("fused");
  if (parseNumber(parser, "casts", own.casts) ||
      parser.parseOptionalAttrDictWithKeyword(state.attributes) ||
      parser.parseRegion(*state.addRegion(), arguments) ||
      parseSection<InstructionAttr>(parser, "prologue", own.prologue) ||
      parseSection<ValueAttr>(parser, "values", own.values) ||
      parseSection<WriteAttr>(parser, "writes", own.writes) ||
      parseSection<InitializationAttr>(parser, "initializations", own.initializations) ||
      parseNumber(parser, "returns", own.returns) ||
      parseSection<BufferAttr>(parser, "buffers", own.buffers))
    return failure();
  return flag("plan") ? parser.parseCustomAttributeWithFallback(own.plan) : ParseResult(success());
}

LogicalResult DagOp::verifyRegions() {
  OutputOp output = verifyNodes(*this, *getBody());
  return success(output && succeeded(verifyInputs(*this)) &&
                 succeeded(verifyValues(*this, output)) && succeeded(verifySteps(*this, output)));
}

LogicalResult RepeatOp::verifyRegions() {
  OutputOp output = verifyNodes(*this, *getBody());
  if (!output)
    return failure();
  if (getNumResults() == 0 || getSpares() > getNumResults() ||
      !llvm::equal(getInputs().getTypes(), getBody()->getArgumentTypes()) ||
      !llvm::equal(getInputs().take_front(getNumResults()).getTypes(), getResultTypes()))
    return emitOpError("needs a block argument for each input, and an input for each result");
  if (output.getNumOperands() == 0 || getAgain().getType() != getEnter().getType() ||
      !llvm::equal(getNext().getTypes(), getResultTypes()))
    return output.emitOpError("must give a condition, and then what its loop carries");
  return verifySteps(*this, output);
}

LogicalResult PushOp::verify() { return verifyEntries(*this, getEntries()); }
LogicalResult PopOp::verify() { return verifyEntries(*this, getEntries()); }

LogicalResult CheckOp::verify() {
  if (!rt::parseErrorCode(getCode()))
    return emitOpError("needs an error code");
  if (llvm::any_of(getOperands(), [](Value operand) { return sizeOf(operand) != 1; }))
    return emitOpError("takes single elements");
  return require(*this,
                 getPieces().size() == getShown().size() + 1 &&
                     (!getFormats() || getFormats()->size() == getShown().size()),
                 "needs a piece of text on both sides of each value, and a format for all or none");
}

LogicalResult CommitOp::verify() { return verifyTarget(*this); }
LogicalResult CopyOp::verify() { return verifyTarget(*this); }

LogicalResult InputAttr::verify(EmitError emitError, StringRef kind, int64_t where,
                                ArrayRef<int64_t>, int64_t, mlir::DenseArrayAttr table) {
  if (where < 0)
    return emitError() << "an input's number cannot be negative";
  std::optional<rt::Buffer::Kind> place = rt::parseWord<rt::Buffer::Kind>(kind);
  if (table ? place == rt::Buffer::Constant
            : place == rt::Buffer::Argument || place == rt::Buffer::Operand)
    return success();
  return emitError() << "an input is an argument, an operand, or a constant that holds a table";
}

LogicalResult InstructionAttr::verify(EmitError emitError, StringRef opcode, Type scalar, int64_t,
                                      int64_t, int64_t, int64_t, mlir::StringAttr) {
  if (!isScalar(scalar))
    return emitError() << "an instruction gives a scalar";
  return verifyWord<rt::Opcode>(emitError, opcode, "instruction");
}

LogicalResult ValueAttr::verify(EmitError emitError, StringRef kind, mlir::StringAttr, int64_t,
                                ArrayRef<int32_t>, ArrayRef<int32_t>, ArrayRef<int64_t> extents,
                                ArrayRef<int64_t> strides, bool, mlir::StringAttr) {
  if (extents.size() != strides.size() || extents.size() > rt::maxRank)
    return emitError() << "a value needs one stride per axis, and at most " << rt::maxRank
                       << " axes";
  return verifyWord<rt::Node::Kind>(emitError, kind, "kind of value");
}

LogicalResult BufferAttr::verify(EmitError emitError, StringRef kind, int64_t, int64_t, int64_t) {
  return verifyWord<rt::Buffer::Kind>(emitError, kind, "kind of buffer");
}

} // namespace oblea::ir
