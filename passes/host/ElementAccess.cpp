#include "passes/host/ElementAccess.h"

#include "passes/legality/Fusibility.h"
#include "runtime/tensor/Elements.h"

namespace oblea::host {
namespace {

using rt::Elements;

constexpr size_t fieldCount = sizeof(Elements) / 8;

std::optional<int64_t> constantOf(Value integer) {
  if (auto cast = integer.getDefiningOp<ir::MapOp>(); cast && cast.getKind() == ir::MapKind::Cast)
    integer = cast.getOperand(0);
  auto constant = integer.getDefiningOp<ir::ConstantOp>();
  if (!constant || !constant.getType().isInteger())
    return std::nullopt;
  return ir::toSlot(constant.getValueAttr());
}

/// For `shapeAt` of a constant.
std::optional<int64_t> axisOf(ir::BuiltinOp op) {
  int64_t number = constantOf(op.getOperand(1)).value_or(-1);
  return number >= 0 && std::cmp_less(number, Elements::mostAxes) ? std::optional(number)
                                                                  : std::nullopt;
}

bool canBeInline(ir::BuiltinOp op) {
  StringRef name = op.getBuiltin();
  if (name == "tensor.get" || name == "tensor.set")
    return ElementAccess::indicesOf(op).size() <= Elements::mostAxes;
  return llvm::is_contained({"tensor.flatGet", "tensor.flatSet", "tensor.size"}, name) ||
         (name == "tensor.extent" && axisOf(op));
}

} // namespace

/// What a loop may change.
struct ElementAccess::Changes {
  explicit Changes(ir::LoopOp loop) : loop(loop) {
    loop.walk([&](Operation *op) {
      auto read = dyn_cast<ir::ReadOp>(op);
      auto builtin = dyn_cast<ir::BuiltinOp>(op);
      if (isa<ir::WriteOp>(op) || (read && read.getTake()))
        variables.insert(op->getOperand(0));
      runsOtherCode = runsOtherCode || isa<ir::CallOp, ir::DispatchOp, ir::StaticsOp>(op) ||
                      (builtin && !builtin.getBuiltin().starts_with("tensor."));
      setsReferences =
          setsReferences || (isa<ir::SetOp>(op) && ir::isReference(op->getOperand(1).getType()));
    });
  }

  ir::LoopOp loop;
  DenseSet<Value> variables;
  bool runsOtherCode = false;
  bool setsReferences = false;
};

/// Gives false if the value may differ between the loop's rounds.
bool ElementAccess::findPath(Value value, const Changes &changes, Path &path) const {
  Operation *op = value.getDefiningOp();
  if (!op || !changes.loop->isAncestor(op)) {
    path.push_back(std::bit_cast<int64_t>(value.getAsOpaquePointer()));
    return !changes.variables.contains(value) && values.contains(value);
  }
  if (auto get = dyn_cast<ir::GetOp>(op)) {
    bool isCapture = isa<mlir::FunctionType>(get.getObject().getType());
    if (!isCapture && (changes.runsOtherCode || changes.setsReferences))
      return false;
    path.push_back(static_cast<int64_t>(get.getField()));
  }
  return isa<ir::GetOp, ir::ReadOp, ir::RetypeOp>(op) && findPath(op->getOperand(0), changes, path);
}

/// The value as of now, or null where the loop would meet a null on the way to it.
Value ElementAccess::follow(Value value, ir::LoopOp loop) {
  Operation *op = value.getDefiningOp();
  if (!op || !loop->isAncestor(op))
    return values.lookup(value);
  Value source = follow(op->getOperand(0), loop);
  if (auto get = dyn_cast<ir::GetOp>(op)) {
    static constexpr const void *null = nullptr;
    auto offset = static_cast<int64_t>(sizeof(rt::Instance) + get.getField() * sizeof(rt::Slot));
    source = frame.emit<LLVM::SelectOp>(frame.isNotZero(source), frame.offset(source, offset),
                                        frame.addressOf("null", static_cast<const void *>(&null)));
  }
  return isa<ir::RetypeOp>(op) ? source : frame.emit<LLVM::LoadOp>(frame.pointer, source);
}

ElementAccess::Layout ElementAccess::describe(Value tensor) {
  if (!room)
    room = frame.addMemory(sizeof(Elements));
  frame.emit<LLVM::CallOp>(
      frame.module.import("rt.describeElements", {}, {frame.pointer, frame.pointer},
                          reinterpret_cast<const void *>(rt::describeElements)),
      mlir::ValueRange{tensor, room});
  Layout layout;
  for (size_t field = 0; field < fieldCount; ++field)
    layout.fields.push_back(
        frame.emit<LLVM::LoadOp>(field == 0 ? frame.pointer : frame.i64,
                                 frame.offset(room, static_cast<int64_t>(8 * field))));
  return layout;
}

void ElementAccess::prepare(ir::LoopOp loop) {
  std::optional<Changes> changes;
  std::map<Path, Layout> known;
  loop.walk([&](ir::BuiltinOp op) {
    if (!canBeInline(op) || layouts.contains(op))
      return;
    Path path;
    if (!findPath(op.getOperand(0), changes ? *changes : changes.emplace(loop), path))
      return;
    auto [entry, fresh] = known.try_emplace(path);
    if (fresh) {
      entry->second = describe(follow(op.getOperand(0), loop));
      entry->second.mustCheckGpu = changes->runsOtherCode;
    }
    layouts[op] = entry->second;
  });
}

mlir::ValueRange ElementAccess::indicesOf(ir::BuiltinOp op) {
  if (op.getBuiltin() == "tensor.extent")
    return {};
  return op.getInputs().drop_front().drop_back(setsElement(op));
}

Value ElementAccess::advance(ir::BuiltinOp op, Value address, Value count) {
  Type element =
      frame.module.lowerType(cast<ir::HandleType>(op.getOperand(0).getType()).getElement());
  return frame.emit<LLVM::GEPOp>(frame.pointer, element == frame.i1 ? frame.i8 : element, address,
                                 count, LLVM::GEPNoWrapFlags::inbounds);
}

Value ElementAccess::distance(ir::BuiltinOp op, Value from, Value to) {
  Type element = cast<ir::HandleType>(op.getOperand(0).getType()).getElement();
  Value bytes = frame.emit<LLVM::SubOp>(frame.emit<LLVM::PtrToIntOp>(frame.i64, to),
                                        frame.emit<LLVM::PtrToIntOp>(frame.i64, from));
  return frame.emit<LLVM::AShrOp>(bytes,
                                  frame.integer(llvm::Log2_64(rt::byteSize(ir::toDType(element)))));
}

ElementAccess::Place ElementAccess::locate(ir::BuiltinOp op, ArrayRef<Value> indices,
                                           bool isDense) {
  const Layout &layout = layouts.at(op);
  auto field = [&](size_t offset, size_t index = 0) { return layout.fields[offset / 8 + index]; };
  auto compare = [&](LLVM::ICmpPredicate how, Value left, Value right) -> Value {
    return frame.emit<LLVM::ICmpOp>(how, left, right);
  };
  StringRef name = op.getBuiltin();
  if (indices.empty()) {
    Value answer = name == "tensor.size" ? field(offsetof(Elements, size))
                                         : field(offsetof(Elements, extents), axisOf(op).value());
    return {compare(LLVM::ICmpPredicate::sge, answer, frame.integer(0)), answer};
  }
  bool isFlat = name.starts_with("tensor.flat");
  size_t limits =
      setsElement(op) ? offsetof(Elements, writeLimits) : offsetof(Elements, readLimits);
  Place place{{}, field(offsetof(Elements, data))};
  auto require = [&](Value condition) {
    place.isAllowed =
        place.isAllowed ? frame.emit<LLVM::AndOp>(place.isAllowed, condition) : condition;
  };
  Value offset = frame.integer(0);
  for (auto [axis, given] : llvm::enumerate(indices)) {
    place.limits.push_back(axis == 0 ? field(limits, isFlat ? 0 : indices.size())
                                     : field(offsetof(Elements, extents), axis));
    place.strides.push_back(isFlat ? field(offsetof(Elements, flatStride))
                                   : field(offsetof(Elements, strides), axis));
    // The builtin takes any other position that counts from the end.
    bool isFromEnd = constantOf(indicesOf(op)[axis]).value_or(0) < 0;
    Value index = isFromEnd ? frame.emit<LLVM::AddOp>(given, place.limits.back()) : given;
    place.positions.push_back(index);
    if (Value one = frame.integer(1); isDense && axis + 1 == indices.size())
      require(compare(LLVM::ICmpPredicate::eq, std::exchange(place.strides.back(), one), one));
    require(compare(LLVM::ICmpPredicate::ult, index, place.limits.back()));
    offset = frame.emit<LLVM::AddOp>(offset, frame.emit<LLVM::MulOp>(index, place.strides.back()));
  }
  place.found = advance(op, place.found, offset);
  if (layout.mustCheckGpu) {
    Value isInUse =
        frame.emit<LLVM::LoadOp>(frame.i8, frame.addressOf("rt.isGpuInUse", &rt::isGpuInUse));
    require(compare(LLVM::ICmpPredicate::eq, isInUse, frame.zero(frame.i8)));
  }
  return place;
}

/// An embedder's elements need not be aligned, nor its booleans 0 or 1.
Value ElementAccess::reach(ir::BuiltinOp op, Value found) {
  if (!op.getResult()) {
    Value value = values.lookup(op.getInputs().back());
    frame.emit<LLVM::StoreOp>(
        value.getType() == frame.i1 ? frame.emit<LLVM::ZExtOp>(frame.i8, value) : value, found, 1);
    return {};
  }
  if (found.getType() != frame.pointer)
    return found;
  Type type = frame.module.lowerType(op.getResult().getType());
  return type == frame.i1 ? frame.isNotZero(frame.emit<LLVM::LoadOp>(frame.i8, found, 1))
                          : frame.emit<LLVM::LoadOp>(type, found, 1);
}

Value ElementAccess::lower(ir::BuiltinOp op, llvm::function_ref<Value()> callBuiltin) {
  if (Value found = assumed.lookup(op))
    return reach(op, found);
  Place place = locate(op, llvm::map_to_vector(indicesOf(op), [&](Value index) {
                         return guesses.lookup_or(index, values.lookup(index));
                       }));
  return frame.usually(place.isAllowed, [&] { return reach(op, place.found); }, callBuiltin);
}

} // namespace oblea::host
