#include "mlir-dialects/Dialect.h"

namespace oblea::ir {

std::optional<rt::DType> findDType(Type type) {
  using rt::NumberClass;
  if (auto integer = dyn_cast<mlir::IntegerType>(type)) {
    if (integer.isSignlessInteger(1))
      return rt::DType::Bool;
    if (integer.isSigned() || integer.getWidth() % 8 != 0)
      return std::nullopt;
    return rt::findDType(integer.isUnsigned() ? NumberClass::Unsigned : NumberClass::Signed,
                         integer.getWidth() / 8);
  }
  if (type.isF32() || type.isF64() || type.isF16())
    return rt::findDType(NumberClass::Float, type.isF32() ? 4 : type.isF64() ? 8 : 2);
  return type.isBF16() ? rt::findDType(NumberClass::BrainFloat, 2) : std::nullopt;
}

rt::DType toDType(Type scalar) { return findDType(scalar).value(); }

Type fromDType(mlir::MLIRContext *context, rt::DType type) {
  mlir::Builder builder(context);
  auto width = static_cast<unsigned>(8 * rt::byteSize(type));
  switch (rt::classOf(type)) {
  case rt::NumberClass::Boolean:
    return builder.getI1Type();
  case rt::NumberClass::Unsigned:
    return builder.getIntegerType(width, false);
  case rt::NumberClass::Signed:
    return builder.getIntegerType(width);
  case rt::NumberClass::Float:
    return width == 16   ? builder.getF16Type()
           : width == 32 ? builder.getF32Type()
                         : builder.getF64Type();
  case rt::NumberClass::BrainFloat:
    return builder.getBF16Type();
  }
}

rt::Slot toSlot(mlir::Attribute number) {
  if (auto real = dyn_cast<mlir::FloatAttr>(number))
    return static_cast<rt::Slot>(real.getValue().bitcastToAPInt().getZExtValue());
  auto integer = cast<mlir::IntegerAttr>(number);
  bool isSigned = !integer.getType().isUnsignedInteger() && !integer.getType().isInteger(1);
  return isSigned ? integer.getValue().getSExtValue()
                  : static_cast<rt::Slot>(integer.getValue().getZExtValue());
}

mlir::TypedAttr fromSlot(Type scalar, rt::Slot bits) {
  llvm::APInt pattern = llvm::APInt(64, bits).trunc(scalar.getIntOrFloatBitWidth());
  if (auto real = dyn_cast<mlir::FloatType>(scalar))
    return mlir::FloatAttr::get(scalar, llvm::APFloat(real.getFloatSemantics(), pattern));
  return mlir::IntegerAttr::get(scalar, pattern);
}

mlir::TypedAttr numberAttr(Type scalar, double value) {
  if (isa<mlir::FloatType>(scalar))
    return mlir::FloatAttr::get(scalar, value);
  return fromSlot(scalar, static_cast<int64_t>(value));
}

std::string spell(Type type) {
  if (isScalar(type))
    return std::string(rt::nameOf(toDType(type)));
  if (isa<StringType>(type))
    return "String";
  if (auto handle = dyn_cast<HandleType>(type))
    return "Tensor<" + spell(handle.getElement()) + ">";
  if (auto array = dyn_cast<ArrayType>(type)) {
    std::string item = spell(array.getItem());
    return (isa<mlir::FunctionType>(array.getItem()) ? "(" + item + ")" : item) + "[]";
  }
  // Symbols are made unique by a suffix that starts with '#'.
  if (auto object = dyn_cast<ObjectType>(type))
    return object.getSymbol().strref().split('#').first.str();
  auto function = dyn_cast<mlir::FunctionType>(type);
  if (!function)
    return "void";
  return "(" + llvm::join(llvm::map_to_vector(function.getInputs(), spell), ", ") + ") -> " +
         (function.getNumResults() ? spell(function.getResult(0)) : "void");
}

StringRef nameOf(TransformKind kind) {
  switch (kind) {
  case TransformKind::Fuse:
    return "Fuse";
  case TransformKind::Jit:
  case TransformKind::Eager:
    return "Jit";
  case TransformKind::Grad:
    return "Grad";
  case TransformKind::GradAll:
    return "GradAll";
  case TransformKind::Jvp:
    return "Jvp";
  case TransformKind::Vjp:
    return "Vjp";
  case TransformKind::Jacobian:
    return "Jacobian";
  case TransformKind::Hessian:
    return "Hessian";
  case TransformKind::Vmap:
  case TransformKind::VmapAxes:
    return "Vmap";
  case TransformKind::NoGrad:
    return "NoGrad";
  case TransformKind::Pullback:
    return "Pullback";
  case TransformKind::Recompute:
    return "Recompute";
  case TransformKind::Autocast:
    return "Autocast";
  case TransformKind::Unreached:
    return "Tree.unreached";
  }
}

int64_t costOf(Operation *elementwise) {
  if (auto map = dyn_cast<MapOp>(elementwise)) {
    const MapInfo &info = infoOf(map.getKind());
    return elementOf(map.getInputs().back()).isInteger() ? info.integerCost : info.cost;
  }
  int64_t round = 0;
  for (Operation &op : *cast<IterateOp>(elementwise).getBody())
    round += isElementwise(&op) ? costOf(&op) : 0;
  return std::min<int64_t>(100 + 2 * round, 1 << 20);
}

Shape rowMajorStrides(ArrayRef<int64_t> shape) {
  Shape strides(shape.size(), 1);
  for (size_t axis = shape.size(); axis-- > 1;)
    strides[axis - 1] = strides[axis] * shape[axis];
  return strides;
}

Shape squeezed(ArrayRef<int64_t> shape) {
  return Shape(llvm::make_filter_range(shape, [](int64_t extent) { return extent != 1; }));
}

Shape partialAxes(ArrayRef<int64_t> part, ArrayRef<int64_t> whole) {
  return Shape(llvm::make_filter_range(llvm::seq(std::ssize(whole)),
                                       [&](int64_t axis) { return part[axis] != whole[axis]; }));
}

Shape reducedShape(ArrayRef<int64_t> shape, int64_t first, int64_t last) {
  Shape reduced(shape);
  std::fill(reduced.begin() + first, reduced.begin() + last, 1);
  return reduced;
}

bool agreeOffAxis(Value left, Value right, int64_t axis) {
  if (rankOf(left) != rankOf(right) || !hasAxis(left, axis))
    return false;
  Shape shape(shapeOf(left));
  shape[axis] = shapeOf(right)[axis];
  return shape == shapeOf(right);
}

bool broadcastsTo(ArrayRef<int64_t> from, ArrayRef<int64_t> to) {
  return from.size() <= to.size() &&
         llvm::all_of(llvm::zip(from, to.take_back(from.size())), [](auto extents) {
           return std::get<0>(extents) == 1 || std::get<0>(extents) == std::get<1>(extents);
         });
}

bool permutesTo(ArrayRef<int64_t> from, ArrayRef<int64_t> order, ArrayRef<int64_t> to) {
  Shape sorted(order);
  llvm::sort(sorted);
  return llvm::equal(sorted, llvm::seq<int64_t>(std::ssize(from))) &&
         llvm::equal(to, llvm::map_range(order, [&](int64_t axis) { return from[axis]; }));
}

bool widensTo(Type from, Type to) {
  return (isa<mlir::FloatType>(from) || from.isInteger(8)) && isa<mlir::FloatType>(to) &&
         (from == to || from.getIntOrFloatBitWidth() < to.getIntOrFloatBitWidth());
}

InputAttr inputOf(Value value) {
  auto argument = dyn_cast<mlir::BlockArgument>(value);
  auto dag = argument ? dyn_cast<DagOp>(argument.getOwner()->getParentOp()) : nullptr;
  return dag ? cast<InputAttr>(dag.getInputsAttr()[argument.getArgNumber()]) : nullptr;
}

Shape stridesOfInput(Value input) {
  InputAttr place = inputOf(input);
  return place && !place.getStrides().empty() ? Shape(place.getStrides())
                                              : rowMajorStrides(shapeOf(input));
}

std::optional<Extent> classifyReduction(ArrayRef<int64_t> shape, int64_t first, int64_t last) {
  if (sizeOf(shape.drop_front(last)) != 1)
    return Extent::Column;
  if (sizeOf(shape.take_front(first)) == 1)
    return Extent::Total;
  if (squeezed(shape.slice(first, last - first)).size() == 1)
    return Extent::Row;
  return std::nullopt;
}

mlir::FunctionType signatureOf(Operation *callee) {
  if (auto transform = dyn_cast<TransformOp>(callee))
    return transform.getType();
  return cast<FuncOp>(callee).getType();
}

rt::Site siteOf(Location location, StringRef function) {
  auto range = dyn_cast<mlir::FileLineColRange>(location);
  if (!range)
    return {.function = function.str()};
  return {range.getFilename().str(), function.str(),     range.getStartLine(),
          range.getStartColumn(),    range.getEndLine(), range.getEndColumn()};
}

rt::Site siteOf(Operation *op) {
  auto function = op->getParentOfType<FuncOp>();
  return siteOf(op->getLoc(), function ? function.getDisplay() : "");
}

bool isInLibrary(Location location) {
  auto range = dyn_cast<mlir::FileLineColRange>(location);
  return !range || rt::isLibraryFile(range.getFilename().strref());
}

bool isInLibrary(Operation *op) {
  auto function = op->getParentOfType<FuncOp>();
  return isInLibrary(op->getLoc()) || (function && function.getLibrary());
}

} // namespace oblea::ir
