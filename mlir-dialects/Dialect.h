// The oblea dialect, and helpers for its types and locations.
#pragma once

#include "mlir-dialects/MapInfo.h"
#include "mlir-dialects/Traits.h"
#include "mlir/Bytecode/BytecodeOpInterface.h"
#include "mlir/IR/Builders.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/BuiltinTypes.h"
#include "mlir/IR/Dialect.h"
#include "mlir/IR/OpDefinition.h"
#include "mlir/IR/OpImplementation.h"
#include "mlir/IR/SymbolTable.h"
#include "mlir/IR/TypeUtilities.h"
#include "mlir/Interfaces/InferTypeOpInterface.h"
#include "mlir/Interfaces/SideEffectInterfaces.h"
#include "runtime/object/DType.h"
#include "runtime/system/Error.h"

#include "mlir-dialects/Dialect.h.inc"
#include "mlir-dialects/Enums.h.inc"
#define GET_TYPEDEF_CLASSES
#include "mlir-dialects/Types.h.inc"
#define GET_ATTRDEF_CLASSES
#include "mlir-dialects/Attributes.h.inc"
#define GET_OP_CLASSES
#include "mlir-dialects/Ops.h.inc"

namespace oblea {

using llvm::ArrayRef;
using llvm::cast;
using llvm::DenseMap;
using llvm::DenseSet;
using llvm::dyn_cast;
using llvm::dyn_cast_or_null;
using llvm::failed;
using llvm::failure;
using llvm::isa;
using llvm::LogicalResult;
using llvm::SmallVector;
using llvm::StringRef;
using llvm::succeeded;
using llvm::success;
using llvm::Twine;
using mlir::Location;
using mlir::Operation;
using mlir::Type;
using mlir::Value;

using Shape = SmallVector<int64_t, 6>;

} // namespace oblea

namespace oblea::ir {

/// Null unless the type is one of the language's element types.
std::optional<rt::DType> findDType(Type type);
inline bool isScalar(Type type) { return findDType(type).has_value(); }
inline bool isHalf(Type type) { return type.isF16() || type.isBF16(); }
inline bool isReference(Type type) {
  return isa<StringType, ArrayType, HandleType, ObjectType, mlir::FunctionType>(type);
}

rt::DType toDType(Type scalar);
Type fromDType(mlir::MLIRContext *context, rt::DType type);

/// A number and its bits in a runtime slot.
rt::Slot toSlot(mlir::Attribute number);
mlir::TypedAttr fromSlot(Type scalar, rt::Slot bits);
/// Rounds to nearest if the type is a float.
mlir::TypedAttr numberAttr(Type scalar, double value);

/// The type as the language spells it.
std::string spell(Type type);

inline ArrayRef<int64_t> shapeOf(Value value) {
  return cast<mlir::RankedTensorType>(value.getType()).getShape();
}
inline int64_t rankOf(Value value) { return std::ssize(shapeOf(value)); }
inline int64_t sizeOf(ArrayRef<int64_t> shape) { return mlir::ShapedType::getNumElements(shape); }
inline int64_t sizeOf(Value value) { return sizeOf(shapeOf(value)); }
inline Type elementOf(Value value) {
  // This spares the lookup of an interface, which is a noticeable part of planning.
  auto tensor = dyn_cast<mlir::RankedTensorType>(value.getType());
  return tensor ? tensor.getElementType() : value.getType();
}
inline int64_t bytesOf(Value value) {
  return sizeOf(value) * rt::byteSize(toDType(elementOf(value)));
}
Shape rowMajorStrides(ArrayRef<int64_t> shape);
/// Without the axes of extent 1.
Shape squeezed(ArrayRef<int64_t> shape);

/// With the axes in [first, last) at extent 1.
Shape reducedShape(ArrayRef<int64_t> shape, int64_t first, int64_t last);

/// The axes on which a part is shorter than the whole.
Shape partialAxes(ArrayRef<int64_t> part, ArrayRef<int64_t> whole);

// For the verifiers.

inline LogicalResult require(Operation *op, bool condition, const Twine &rule) {
  return condition ? success() : op->emitOpError(rule);
}
inline bool hasAxis(Value value, int64_t axis) { return 0 <= axis && axis < rankOf(value); }
/// Whether both have the axis, and equal extents on all others.
bool agreeOffAxis(Value left, Value right, int64_t axis);
bool broadcastsTo(ArrayRef<int64_t> from, ArrayRef<int64_t> to);
bool permutesTo(ArrayRef<int64_t> from, ArrayRef<int64_t> order, ArrayRef<int64_t> to);
/// Whether both are floats, and `to` holds every value of `from`.
bool widensTo(Type from, Type to);

/// The value whose memory a reshape shares.
inline Value throughReshapes(Value value) {
  while (auto reshape = value.getDefiningOp<ReshapeOp>())
    value = reshape.getSource();
  return value;
}

/// Null unless the value is an input of an `oblea.dag`.
InputAttr inputOf(Value value);
/// Of a block argument. That of a node's region is row-major.
Shape stridesOfInput(Value input);
/// Whether the op is the end of its block or one of the effects, whose operands must be in memory.
inline bool isSink(Operation *op) { return op->getNumResults() == 0 && !isa<KernelOp>(op); }

/// The names of the attributes that any op of a DAG may have. `recompute` numbers the call of a
/// `@Recompute` function that built it, and `again` keeps a node apart from the one that it
/// repeats. `halves` is a half type that holds both factors of a product exactly; the products of
/// its derivatives inherit it.
constexpr llvm::StringLiteral halvesName = "halves";
constexpr llvm::StringLiteral precisionName = "precision";
constexpr llvm::StringLiteral recomputeName = "recompute";
constexpr llvm::StringLiteral againName = "again";
constexpr llvm::StringLiteral stepName = "step";
/// That of one which a DAG may have.
constexpr llvm::StringLiteral unrolledName = "unrolled";

/// The items of a list that may be absent.
template <typename Attr> auto itemsOf(mlir::ArrayAttr list) {
  return llvm::map_range(list ? list.getValue() : ArrayRef<mlir::Attribute>(),
                         [](mlir::Attribute item) { return cast<Attr>(item); });
}

inline const MapInfo &infoOf(MapKind kind) { return MapOp::infos[static_cast<size_t>(kind)]; }
inline bool isComparison(MapKind kind) { return infoOf(kind).gives == MapInfo::Boolean; }
/// Whether each element of the result follows from the operands' at the same place. It may be null.
inline bool isElementwise(Operation *op) { return llvm::isa_and_present<MapOp, IterateOp>(op); }
/// A rough count of the vector instructions that such an op takes. A loop counts for a few rounds.
int64_t costOf(Operation *elementwise);
/// For a reduction or a product, of a DAG or a kernel.
template <typename Op> bool isSequential(Op op) { return op.getOrder() == SumOrder::Sequential; }
inline bool chainsLeft(Chained sides) { return sides == Chained::Left || sides == Chained::Both; }
inline bool chainsRight(Chained sides) { return sides == Chained::Right || sides == Chained::Both; }
/// Which of the three forms a reduction has, if any.
std::optional<Extent> classifyReduction(ArrayRef<int64_t> shape, int64_t first, int64_t last);

/// The signature of a function or a transform.
mlir::FunctionType signatureOf(Operation *callee);
/// Whether it takes a derivative, and gives a `GradResult`.
inline bool isDerivative(TransformKind kind) {
  using enum TransformKind;
  return llvm::is_contained({Grad, GradAll, Jvp, Vjp, Jacobian, Hessian}, kind);
}
/// Whether it only steers derivatives, so that outside one its target runs plainly.
inline bool onlySteers(TransformKind kind) {
  using enum TransformKind;
  return llvm::is_contained({NoGrad, Pullback, Recompute}, kind);
}
/// As the language spells it.
StringRef nameOf(TransformKind kind);
/// The method that calling a function value dispatches to.
constexpr llvm::StringLiteral applySelector = "apply";

rt::Site siteOf(Location location, StringRef function = "");
/// Names the function that contains `op`.
rt::Site siteOf(Operation *op);
bool isInLibrary(Location location);
/// Whether messages should blame the op's caller.
bool isInLibrary(Operation *op);

} // namespace oblea::ir
