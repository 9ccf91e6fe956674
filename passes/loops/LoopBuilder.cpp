#include "passes/loops/LoopBuilder.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "passes/scalar/Number.h"

namespace oblea {
namespace {

namespace arith = mlir::arith;
namespace LLVM = mlir::LLVM;

Type widened(Type element, int64_t lanes) {
  return lanes ? mlir::VectorType::get({lanes}, element) : element;
}

unsigned alignmentOf(Type scalar) { return llvm::divideCeil(scalar.getIntOrFloatBitWidth(), 8); }

} // namespace

Type memoryType(Type scalar) {
  return scalar.isInteger(1) ? mlir::IntegerType::get(scalar.getContext(), 8)
                             : registerType(scalar);
}

LoopBuilder::LoopBuilder(Operation *module, const CpuTarget &target)
    : builder(mlir::OpBuilder::atBlockEnd(&module->getRegion(0).front())),
      location(builder.getUnknownLoc()), target(target) {}

Value LoopBuilder::integer(int64_t value) { return number(builder.getI64IntegerAttr(value)); }

Value LoopBuilder::number(mlir::TypedAttr value, int64_t lanes) {
  value = ir::fromSlot(registerType(value.getType()), ir::toSlot(value));
  if (lanes)
    value = mlir::DenseElementsAttr::get(mlir::VectorType::get({lanes}, value.getType()), value);
  return arith::ConstantOp::create(builder, location, value);
}

Value LoopBuilder::add(Value left, Value right) {
  return arith::AddIOp::create(builder, location, left, right);
}
Value LoopBuilder::sub(Value left, Value right) {
  return arith::SubIOp::create(builder, location, left, right);
}
Value LoopBuilder::mul(Value left, Value right) {
  return arith::MulIOp::create(builder, location, left, right);
}
Value LoopBuilder::min(Value left, Value right) {
  return arith::MinSIOp::create(builder, location, left, right);
}
Value LoopBuilder::max(Value left, Value right) {
  return arith::MaxSIOp::create(builder, location, left, right);
}
Value LoopBuilder::both(Value left, Value right) {
  return left && right ? arith::AndIOp::create(builder, location, left, right)
         : left        ? left
                       : right;
}

Value LoopBuilder::equal(Value left, Value right) {
  return arith::CmpIOp::create(builder, location, arith::CmpIPredicate::eq, left, right);
}

Value LoopBuilder::less(Value left, Value right) {
  return arith::CmpIOp::create(builder, location, arith::CmpIPredicate::slt, left, right);
}

Value LoopBuilder::negate(Value condition) {
  return arith::XOrIOp::create(builder, location, condition,
                               number(builder.getBoolAttr(true), lanesOf(condition)));
}

Value LoopBuilder::shiftRight(Value value, Value count) {
  return arith::ShRUIOp::create(builder, location, value, count);
}

Value LoopBuilder::trailingZeros(Value value) {
  return LLVM::CountTrailingZerosOp::create(builder, location, value.getType(), value, true);
}

Value LoopBuilder::product(ArrayRef<Value> factors) {
  Value result = integer(1);
  for (Value factor : factors)
    result = mul(result, factor);
  return result;
}

Value LoopBuilder::divideUp(Value dividend, Value divisor) {
  return divide(add(dividend, sub(divisor, integer(1))), divisor).first;
}

Values LoopBuilder::unravel(Value position, ArrayRef<Value> extents) {
  Values coordinates(extents.size());
  for (size_t axis = extents.size(); axis-- > 1;)
    std::tie(position, coordinates[axis]) = divide(position, extents[axis]);
  if (!extents.empty())
    coordinates.front() = position;
  return coordinates;
}

Value LoopBuilder::select(Value condition, Value yes, Value no) {
  return arith::SelectOp::create(builder, location, condition, yes, no);
}

std::pair<Value, Value> LoopBuilder::divide(Value dividend, Value divisor) {
  return {arith::DivUIOp::create(builder, location, dividend, divisor),
          arith::RemUIOp::create(builder, location, dividend, divisor)};
}

Value LoopBuilder::apply(ir::MapKind kind, Type from, Type to, mlir::ValueRange inputs) {
  return ScalarEmitter(builder, target).emit(location, kind, from, to, inputs);
}

Value LoopBuilder::multiplyAdd(Value left, Value right, Value sum) {
  if (target.hasFma)
    return LLVM::FMAOp::create(builder, location, left, right, sum);
  return arith::AddFOp::create(builder, location,
                               arith::MulFOp::create(builder, location, left, right), sum);
}

Value LoopBuilder::chainedMultiplyAdd(Type element, std::array<Value, 2> factors,
                                      std::array<Value, 2> ignored, Value sum) {
  auto compare = [&](ir::MapKind kind, Value left, Value right) {
    return apply(kind, element, builder.getI1Type(), {left, right});
  };
  Value next = multiplyAdd(factors[0], factors[1], sum);
  Value isIgnored =
      arith::OrIOp::create(builder, location, compare(ir::MapKind::Eq, factors[0], ignored[0]),
                           compare(ir::MapKind::Eq, factors[1], ignored[1]));
  return select(both(isIgnored, compare(ir::MapKind::Ne, next, next)), sum, next);
}

Value LoopBuilder::anyNan(ArrayRef<Value> values) {
  Value found;
  // One comparison looks at two values.
  for (size_t i = 0; i < values.size(); i += 2) {
    Value either = arith::CmpFOp::create(builder, location, arith::CmpFPredicate::UNO, values[i],
                                         values[std::min(i + 1, values.size() - 1)]);
    found = found ? arith::OrIOp::create(builder, location, found, either) : either;
  }
  return anyLane(found);
}

Value LoopBuilder::anyLane(Value conditions) {
  scalar::Site site{builder, location, target};
  return scalar::anyLane({site, conditions}).value();
}

Value LoopBuilder::apply(Operation *elementwise, ArrayRef<Value> inputs) {
  if (auto map = dyn_cast<ir::MapOp>(elementwise))
    return apply(map.getKind(), map.getInputs().back().getType(), map.getType(), inputs);
  auto iterate = cast<ir::IterateOp>(elementwise);
  mlir::Block &body = *iterate.getBody();
  auto next = cast<ir::NextOp>(body.back());
  int64_t lanes = lanesOf(inputs.front());
  auto scalarOf = [&](Value uniform) { return lanesOf(uniform) ? firstLane(uniform) : uniform; };
  DenseMap<Value, Value> values;
  for (auto [argument, input, isUniform] :
       llvm::zip(body.getArguments(), inputs.drop_front(), iterate.getUniform()))
    values[argument] = isUniform ? scalarOf(input) : input;
  Values state = {scalarOf(inputs.front())};
  for (Value argument : body.getArguments().take_front(next.getValues().size()))
    state.push_back(values[argument]);

  auto test = [&](mlir::OpBuilder &, Location, mlir::ValueRange now) {
    mlir::scf::ConditionOp::create(builder, location, now.front(), now);
  };
  auto round = [&](mlir::OpBuilder &, Location, mlir::ValueRange now) {
    for (auto [argument, value] : llvm::zip(body.getArguments(), now.drop_front()))
      values[argument] = value;
    for (Operation &op : body.without_terminator()) {
      Values operands = llvm::map_to_vector(op.getOperands(), [&](Value it) { return values[it]; });
      if (llvm::any_of(operands, lanesOf))
        for (Value &operand : operands)
          operand = splat(operand, lanes);
      Value result = apply(&op, operands);
      values[op.getResult(0)] = result;
    }
    Value again = values[next.getAgain()];
    Values later = {lanesOf(again) ? anyLane(again) : again};
    for (auto [value, before] : llvm::zip(next.getValues(), now.drop_front()))
      later.push_back(splat(values[value], lanesOf(before)));
    mlir::scf::YieldOp::create(builder, location, later);
  };
  return splat(mlir::scf::WhileOp::create(builder, location, mlir::ValueRange(state).getTypes(),
                                          state, test, round)
                   .getResult(1),
               lanes);
}

Value LoopBuilder::splat(Value scalar, int64_t lanes) {
  if (lanesOf(scalar) || !lanes)
    return scalar;
  return mlir::vector::BroadcastOp::create(builder, location, widened(scalar.getType(), lanes),
                                           scalar);
}

Value LoopBuilder::ramp(int64_t lanes, Type element) {
  auto items = llvm::map_to_vector(llvm::seq(lanes), [&](int64_t lane) -> mlir::Attribute {
    return builder.getIntegerAttr(element, lane);
  });
  return arith::ConstantOp::create(
      builder, location,
      mlir::DenseElementsAttr::get(mlir::VectorType::get({lanes}, element), items));
}

Value LoopBuilder::integers(ArrayRef<int64_t> lanes) {
  return arith::ConstantOp::create(builder, location, builder.getI64VectorAttr(lanes));
}

Value LoopBuilder::shuffle(Value first, Value second, ArrayRef<int64_t> picks) {
  if (llvm::equal(picks, llvm::seq(lanesOf(first))))
    return first;
  return mlir::vector::ShuffleOp::create(builder, location, first, second, picks);
}

Value LoopBuilder::part(Value vector, int64_t first, int64_t lanes) {
  return shuffle(vector, vector, llvm::to_vector(llvm::seq(first, first + lanes)));
}

Value LoopBuilder::vector(ArrayRef<Value> lanes) {
  return mlir::vector::FromElementsOp::create(
      builder, location, widened(lanes.front().getType(), std::ssize(lanes)), lanes);
}

Value LoopBuilder::firstLane(Value vector) {
  return mlir::vector::ExtractOp::create(builder, location, vector, int64_t{0});
}

Value LoopBuilder::mask(Value count, int64_t lanes) {
  // Callers are within a few vectors of the end, so 32 bits do, and compare twice as fast.
  Value narrow = arith::TruncIOp::create(builder, location, builder.getI32Type(), count);
  return arith::CmpIOp::create(builder, location, arith::CmpIPredicate::slt,
                               ramp(lanes, builder.getI32Type()), splat(narrow, lanes));
}

Value LoopBuilder::address(Value pointer, Type scalar, Value index) {
  return LLVM::GEPOp::create(builder, location, widened(pointer.getType(), lanesOf(index)),
                             memoryType(scalar), pointer, mlir::ValueRange(index));
}

Value LoopBuilder::load(Value pointer, Type scalar, int64_t lanes, Value mask) {
  Type type = widened(memoryType(scalar), lanes);
  auto zero = [&] { return number(builder.getZeroAttr(memoryType(scalar)), lanes); };
  Value value;
  if (lanesOf(pointer)) {
    value = LLVM::masked_gather::create(builder, location, type, pointer,
                                        mask ? mask : number(builder.getBoolAttr(true), lanes),
                                        mlir::ValueRange(zero()), alignmentOf(scalar));
  } else if (mask && lanes) {
    value = LLVM::MaskedLoadOp::create(builder, location, type, pointer, mask, zero(),
                                       alignmentOf(scalar));
  } else if (mask && !readable) {
    auto read = [&] {
      return Values{LLVM::LoadOp::create(builder, location, type, pointer, alignmentOf(scalar))};
    };
    value = choose(mask, read, [&] { return Values{zero()}; })[0];
  } else {
    Value safe =
        mask ? LLVM::SelectOp::create(builder, location, mask, pointer, readable) : pointer;
    value = LLVM::LoadOp::create(builder, location, type, safe, alignmentOf(scalar));
    value = mask ? select(mask, value, zero()) : value;
  }
  return fromMemory(value, scalar);
}

Value LoopBuilder::fromMemory(Value value, Type scalar) {
  if (!scalar.isInteger(1))
    return value;
  return arith::CmpIOp::create(builder, location, arith::CmpIPredicate::ne, value,
                               number(builder.getI8IntegerAttr(0), lanesOf(value)));
}

Value LoopBuilder::toMemory(Value value, Type scalar) {
  if (!scalar.isInteger(1))
    return value;
  return arith::ExtUIOp::create(builder, location, widened(builder.getI8Type(), lanesOf(value)),
                                value);
}

void LoopBuilder::store(Value pointer, Type scalar, Value value, Value mask) {
  value = toMemory(value, scalar);
  if (mask)
    LLVM::MaskedStoreOp::create(builder, location, value, pointer, mask, alignmentOf(scalar));
  else
    LLVM::StoreOp::create(builder, location, value, pointer, alignmentOf(scalar));
}

Value LoopBuilder::isAligned(Value pointer, int64_t bytes) {
  Value bits = LLVM::PtrToIntOp::create(builder, location, builder.getI64Type(), pointer);
  return equal(both(bits, integer(bytes - 1)), integer(0));
}

Values LoopBuilder::loop(Value begin, Value end, Value step, ArrayRef<Value> carried,
                         llvm::function_ref<Values(Value, Values)> body) {
  auto op = mlir::scf::ForOp::create(builder, location, begin, end, step, carried,
                                     [](mlir::OpBuilder &, Location, Value, mlir::ValueRange) {});
  mlir::OpBuilder::InsertionGuard guard(builder);
  builder.setInsertionPointToEnd(op.getBody());
  Values next = body(op.getInductionVar(), Values(op.getRegionIterArgs()));
  mlir::scf::YieldOp::create(builder, location, next);
  return op.getResults();
}

void LoopBuilder::repeat(Value begin, Value end, Value step, llvm::function_ref<void(Value)> body) {
  loop(begin, end, step, {}, [&](Value index, const Values &) {
    body(index);
    return Values();
  });
}

Values LoopBuilder::choose(Value condition, llvm::function_ref<Values()> yes,
                           llvm::function_ref<Values()> no) {
  auto arm = [&](llvm::function_ref<Values()> emit) {
    return [this, emit](mlir::OpBuilder &, Location) {
      Values results = emit();
      mlir::scf::YieldOp::create(builder, location, results);
    };
  };
  return mlir::scf::IfOp::create(builder, location, condition, arm(yes), arm(no)).getResults();
}

void LoopBuilder::branch(Value condition, llvm::function_ref<void()> yes,
                         llvm::function_ref<void()> no) {
  if (!condition)
    return yes();
  auto op = mlir::scf::IfOp::create(builder, location, condition, static_cast<bool>(no));
  mlir::OpBuilder::InsertionGuard guard(builder);
  builder.setInsertionPointToStart(op.thenBlock());
  yes();
  if (no) {
    builder.setInsertionPointToStart(op.elseBlock());
    no();
  }
}

} // namespace oblea
