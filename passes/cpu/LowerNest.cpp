#include "passes/cpu/LowerNest.h"

#include "mlir/Dialect/SCF/IR/SCF.h"
#include "passes/cpu/TileBuilder.h"
#include "runtime/plan/Nest.h"

namespace oblea::cpu {
namespace {

using namespace ir;
namespace LLVM = mlir::LLVM;
using rt::Nest;

bool isSingle(Value value) { return sizeOf(value) == 1; }

/// Knowing these makes the code faster.
bool isWorthCompilingIn(ConstantOp op) {
  auto divides = [&](mlir::OpOperand &use) {
    auto map = dyn_cast<MapOp>(use.getOwner());
    return map && use.getOperandNumber() == 1 &&
           llvm::is_contained({MapKind::Div, MapKind::Rem, MapKind::Pow}, map.getKind());
  };
  return llvm::is_contained({numberAttr(elementOf(op), 0), numberAttr(elementOf(op), 1)},
                            op.getValueAttr()) ||
         llvm::any_of(op->getUses(), divides);
}

class NestFunction {
public:
  NestFunction(const NestSignature &signature, mlir::ModuleOp module, const CpuTarget &target)
      : signature(signature), code(module, "kernel.tile", target), builder(code.builder),
        i64(builder.getI64Type()), f64(builder.getF64Type()),
        pointer(builder.getType<LLVM::LLVMPointerType>()) {}

  void lower(RepeatOp loop) {
    // Read here, the parameters stay in registers whatever the loops store.
    Values loaded(signature.parameters.size());
    auto parameterOf = [&](int64_t number, Type type) {
      return loaded[number] ? loaded[number] : loaded[number] = code.parameter(number, type);
    };
    loop.walk([&](Operation *op) {
      auto constant = dyn_cast<ConstantOp>(op);
      Type type = constant ? elementOf(constant) : i64;
      for (auto [bits, parameter] : signature.numbers.lookup(op))
        numbers[op].push_back(parameter < 0 ? code.number(fromSlot(type, bits))
                                            : parameterOf(parameter, type));
    });
    request = code.tilePointer(offsetof(Nest, interruptRequested));
    Values inputs;
    for (auto [number, input] : llvm::enumerate(loop.getInputs())) {
      Value buffer = code.buffer(static_cast<int64_t>(number));
      inputs.push_back(isSingle(input) ? code.load(buffer, elementOf(input)) : buffer);
    }
    Values last = lowerLoop(loop, code.number(builder.getBoolAttr(true)), inputs, true);
    for (auto [number, result] : llvm::enumerate(loop.getResults()))
      if (isSingle(result))
        code.store(code.buffer(static_cast<int64_t>(number)), elementOf(result), last[number]);
  }

private:
  Value field(size_t offset) { return code.tileAddress(offset); }
  Value bitsOf(Value tape) { return LLVM::BitcastOp::create(builder, code.location, i64, tape); }
  Value tapeAt(Value record) {
    return LLVM::BitcastOp::create(builder, code.location, f64,
                                   LLVM::PtrToIntOp::create(builder, code.location, i64, record));
  }
  Value recordOf(Value tape) {
    return LLVM::IntToPtrOp::create(builder, code.location, pointer, bitsOf(tape));
  }
  Value isZero(Value integer) { return code.equal(integer, code.integer(0)); }

  /// Gives the last carried values. The outermost loop stops after `Nest::rounds`.
  Values lowerLoop(RepeatOp loop, Value enter, const Values &inputs, bool isOutermost) {
    mlir::Block &body = *loop.getBody();
    Values state = {enter,
                    isOutermost ? code.tileInteger(offsetof(Nest, rounds)) : code.integer(1)};
    llvm::append_range(state, ArrayRef(inputs).take_front(loop.getNumResults()));
    for (auto [argument, input] : llvm::zip(body.getArguments(), inputs))
      values[argument] = input;
    bool isPlain = llvm::none_of(body, llvm::IsaPred<RepeatOp, PushOp, PopOp>);
    auto test = [&](mlir::OpBuilder &, Location, mlir::ValueRange before) {
      Values now(before);
      Value goesOn = code.both(now[0], code.negate(isZero(now[1])));
      for (PopOp pop : body.getOps<PopOp>())
        if (unsigned number = cast<mlir::BlockArgument>(pop.getTape()).getArgNumber();
            number < loop.getNumResults())
          now[number + 2] = restored(now[number + 2], goesOn);
      checkInterrupt();
      goesOn = code.both(goesOn, isZero(code.tileInteger(offsetof(Nest, failed))));
      mlir::scf::ConditionOp::create(builder, code.location, goesOn, now);
    };
    auto round = [&](mlir::OpBuilder &, Location, mlir::ValueRange now) {
      Values next = isPlain ? lowerRun(loop, Values(now), isOutermost)
                            : lowerRound(loop, Values(now), isOutermost);
      mlir::scf::YieldOp::create(builder, code.location, next);
    };
    Values last(mlir::scf::WhileOp::create(builder, code.location,
                                           mlir::ValueRange(state).getTypes(), state, test, round)
                    .getResults());
    if (isOutermost) {
      code.store(field(offsetof(Nest, again)), i64,
                 code.convert(last[0], builder.getI1Type(), i64));
      code.store(field(offsetof(Nest, rounds)), i64, last[1]);
    }
    for (auto [number, result] : llvm::enumerate(loop.getResults()))
      last[number + 2] = isSingle(result) ? last[number + 2] : inputs[number];
    return Values(ArrayRef(last).drop_front(2));
  }

  /// From the state before a round to that after it: whether to go on, how many rounds may follow,
  /// and the carried values.
  Values lowerRound(RepeatOp loop, const Values &now, bool counts) {
    // A tensor stays where it is.
    for (auto [argument, value] :
         llvm::zip(loop.getBody()->getArguments(), llvm::drop_begin(now, 2)))
      if (isSingle(argument))
        values[argument] = value;
    for (Operation &op : loop.getBody()->without_terminator())
      lowerOp(&op);
    Values next = {values.at(loop.getAgain()), code.sub(now[1], code.integer(counts))};
    for (Value output : loop.getNext())
      next.push_back(values.at(output));
    return next;
  }

  /// The same for a run of rounds that does not look for Ctrl-C, which LLVM can vectorize.
  Values lowerRun(RepeatOp loop, Values now, bool counts) {
    constexpr int64_t longestRun = 1 << 16;
    Value allowed = now[1];
    Value length = now[1] =
        counts ? code.min(allowed, code.integer(longestRun)) : code.integer(longestRun);
    auto round = [&](mlir::OpBuilder &, Location, mlir::ValueRange before) {
      Values next = lowerRound(loop, Values(before), true);
      mlir::scf::ConditionOp::create(builder, code.location,
                                     code.both(next[0], code.negate(isZero(next[1]))), next);
    };
    auto goOn = [&](mlir::OpBuilder &, Location, mlir::ValueRange next) {
      mlir::scf::YieldOp::create(builder, code.location, next);
    };
    Values last(mlir::scf::WhileOp::create(builder, code.location, mlir::ValueRange(now).getTypes(),
                                           now, round, goOn)
                    .getResults());
    last[1] = counts ? code.sub(allowed, code.sub(length, last[1])) : allowed;
    if (!loop.getOps<UpdateOp>().empty())
      code.allowVectorizer();
    return last;
  }

  void checkInterrupt() {
    auto flag = LLVM::LoadOp::create(builder, code.location, builder.getI32Type(), request);
    flag.setVolatile_(true);
    code.branch(seldom(code.negate(isZero(code.convert(flag, flag.getType(), i64)))),
                [&] { code.call(code.tilePointer(offsetof(Nest, checkInterrupt)), field(0)); });
  }

  Value seldom(Value condition) {
    return LLVM::ExpectOp::create(builder, code.location, condition,
                                  code.number(builder.getBoolAttr(false)));
  }

  Value restored(Value tape, Value isNeeded) {
    Value isDropped = code.negate(isZero(code.both(bitsOf(tape), code.integer(rt::droppedTape))));
    auto restore = [&] {
      code.call(code.tilePointer(offsetof(Nest, restore)), {field(0), recordOf(tape)});
      return Values{tapeAt(code.tilePointer(offsetof(Nest, answer)))};
    };
    return code.choose(seldom(code.both(isDropped, isNeeded)), restore,
                       [&] { return Values{tape}; })[0];
  }

  Value entryOf(Value record, size_t number) {
    return code.byteAddress(record, code.integer(static_cast<int64_t>(8 * number)));
  }

  void lowerPush(PushOp op) {
    int64_t bytes = 8 * int64_t{op->getNumOperands()};
    Value topField = code.tilePointer(offsetof(Nest, top));
    Value top = code.load(topField, i64);
    Value end = code.add(top, code.integer(bytes));
    auto ask = [&] {
      code.call(code.tilePointer(offsetof(Nest, allocate)), {field(0), code.integer(bytes)});
      return Values{code.tilePointer(offsetof(Nest, answer))};
    };
    auto take = [&] {
      code.store(topField, i64, end);
      return Values{LLVM::IntToPtrOp::create(builder, code.location, pointer, top)};
    };
    Value isFull = code.less(code.load(code.tilePointer(offsetof(Nest, limit)), i64), end);
    Value record = code.choose(seldom(isFull), ask, take)[0];
    for (auto [number, entry] : llvm::enumerate(op->getOperands()))
      code.store(entryOf(record, number), elementOf(entry), values.at(entry));
    values[op] = tapeAt(record);
  }

  void lowerPop(PopOp op) {
    Value tape = values.at(op.getTape());
    Value record = LLVM::SelectOp::create(builder, code.location, isZero(bitsOf(tape)),
                                          code.tilePointer(offsetof(Nest, blank)), recordOf(tape));
    for (auto [number, entry] : llvm::enumerate(op->getResults()))
      values[entry] = code.load(entryOf(record, number), elementOf(entry));
  }

  /// Of the first element that a slice or an update touches.
  Value addressOf(Operation *op, mlir::ValueRange starts) {
    Value address = values.at(op->getOperand(0));
    for (auto [start, stride] : llvm::zip(starts, numbers.lookup(op)))
      address =
          code.address(address, elementOf(op->getResult(0)), code.mul(values.at(start), stride));
    return address;
  }

  void lowerOp(Operation *op) {
    Value result = op->getResult(0);
    auto operands =
        llvm::map_to_vector(op->getOperands(), [&](Value operand) { return values.at(operand); });
    if (auto loop = dyn_cast<RepeatOp>(op)) {
      Values last = lowerLoop(loop, operands[0], Values(ArrayRef(operands).drop_front()), false);
      for (auto [each, value] : llvm::zip(loop.getResults(), last))
        values[each] = value;
    } else if (auto push = dyn_cast<PushOp>(op)) {
      lowerPush(push);
    } else if (auto pop = dyn_cast<PopOp>(op)) {
      lowerPop(pop);
    } else if (isa<ConstantOp>(op)) {
      values[result] = numbers.at(op).front();
    } else if (auto map = dyn_cast<MapOp>(op)) {
      values[result] =
          code.apply(map.getKind(), elementOf(map.getInputs().back()), elementOf(map), operands);
    } else if (auto update = dyn_cast<UpdateOp>(op)) {
      code.store(addressOf(op, update.getStarts()), elementOf(update), operands[1]);
      values[result] = operands[0];
    } else if (isSingle(op->getOperand(0))) {
      values[result] = operands[0];
    } else {
      Value address = addressOf(op, op->getOperands().drop_front());
      values[result] = isSingle(result) ? code.load(address, elementOf(result)) : address;
    }
  }

  const NestSignature &signature;
  TileBuilder code;
  mlir::OpBuilder &builder;
  Type i64;
  Type f64;
  Type pointer;
  Value request;
  DenseMap<Operation *, Values> numbers;
  /// A scalar for each node of one element, and the address of any other.
  DenseMap<Value, Value> values;
};

} // namespace

NestSignature::NestSignature(RepeatOp loop) : nest(loop) {
  DenseMap<Value, size_t> names;
  auto note = [&](auto number) { key += " " + std::to_string(static_cast<int64_t>(number)); };
  auto define = [&](Value value) {
    names.try_emplace(value, names.size());
    note(static_cast<int>(toDType(elementOf(value))) * 2 + isSingle(value));
  };
  auto add = [&](Operation *op, int64_t bits, bool isInCode) {
    numbers[op].push_back({bits, isInCode ? -1 : std::ssize(parameters)});
    if (isInCode)
      note(bits);
    else
      parameters.push_back(bits);
    key += isInCode ? '=' : '?';
  };
  // LLVM has to see that a read and a write of one tensor are at the same place.
  DenseMap<std::pair<unsigned, int64_t>, int64_t> strides;
  auto addStride = [&](Operation *op, int64_t axis) {
    int64_t stride = nest.stridesOf(op->getOperand(0))[axis];
    auto [known, isNew] =
        strides.try_emplace({nest.memoryOf(op->getOperand(0)), stride}, std::ssize(parameters));
    if (isNew || stride == 1)
      return add(op, stride, stride == 1);
    numbers[op].push_back({stride, known->second});
    note(known->second);
  };
  loop.walk<mlir::WalkOrder::PreOrder>([&](Operation *op) {
    key += (";" + op->getName().stripDialect()).str();
    for (Value operand : op == loop ? mlir::ValueRange() : op->getOperands())
      note(names.at(operand));
    key += ':';
    llvm::for_each(op->getResults(), define);
    key += ':';
    if (auto inner = dyn_cast<RepeatOp>(op))
      llvm::for_each(inner.getBody()->getArguments(), define);
    else if (auto map = dyn_cast<MapOp>(op))
      note(map.getKind());
    else if (auto constant = dyn_cast<ConstantOp>(op))
      add(op, toSlot(constant.getValueAttr()), isWorthCompilingIn(constant));
    else if (auto slice = dyn_cast<SliceOp>(op); slice && !isSingle(slice.getSource()))
      addStride(op, slice.getAxis());
    else if (auto update = dyn_cast<UpdateOp>(op))
      for (int64_t axis : partialAxes(shapeOf(update.getPart()), shapeOf(update)))
        addStride(op, axis);
  });
}

void lowerNest(RepeatOp loop, const NestSignature &signature, mlir::ModuleOp module,
               const CpuTarget &target) {
  NestFunction(signature, module, target).lower(loop);
}

} // namespace oblea::cpu
