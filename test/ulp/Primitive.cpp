#include "test/ulp/Primitive.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/Verifier.h"
#include "passes/loops/ToLlvm.h"
#include "llvm/Support/FormatVariadic.h"

#include <cmath>
#include <cstring>

namespace oblea::ulp {

namespace LLVM = mlir::LLVM;
using llvm::APFloat;

namespace {

/// Every loop's step divides this.
constexpr size_t padding = 96;

size_t byteSize(Type type) { return (type.getIntOrFloatBitWidth() + 7) / 8; }

const llvm::fltSemantics &semanticsOf(Type type) {
  return cast<mlir::FloatType>(type).getFloatSemantics();
}

Column floatEdges(Type type) {
  const llvm::fltSemantics &semantics = semanticsOf(type);
  Column centres;
  for (double value : {0.0, 0.5, 1.0, 1.5, 2.0, 2.5, 3.0, 255.0, 256.0, 65504.0, 65520.0, 0x1p-25,
                       0x1p-14, 0x1p23, 0x1p24, 0x1p31, 0x1p53, 0x1p63, HUGE_VAL})
    centres.push_back(encode(type, APFloat(value)));
  centres.push_back(encode(type, APFloat::getSmallestNormalized(semantics)));
  centres.push_back(encode(type, APFloat::getQNaN(semantics)));

  uint64_t sign = uint64_t{1} << (type.getIntOrFloatBitWidth() - 1);
  Column values;
  for (uint64_t centre : centres)
    for (uint64_t bits : {centre - 1, centre, centre + 1})
      values.insert(values.end(), {bits & (sign - 1), (bits & (sign - 1)) | sign});
  return values;
}

Column integerEdges(Type type) {
  auto mask = llvm::maskTrailingOnes<uint64_t>(type.getIntOrFloatBitWidth());
  Column values;
  for (int power : {0, 2, 3, 5, 6, 7, 8, 16, 24, 31, 32, 53, 63})
    for (int offset : {-1, 0, 1}) {
      uint64_t value = (uint64_t{1} << power) + offset;
      values.insert(values.end(), {value & mask, -value & mask});
    }
  return values;
}

} // namespace

APFloat decode(Type type, uint64_t bits) {
  return {semanticsOf(type), llvm::APInt(type.getIntOrFloatBitWidth(), bits)};
}

uint64_t encode(Type type, APFloat value) {
  bool inexact = false;
  value.convert(semanticsOf(type), APFloat::rmNearestTiesToEven, &inexact);
  return value.bitcastToAPInt().getZExtValue();
}

bool same(Type type, uint64_t a, uint64_t b) {
  return a == b || (!type.isInteger() && decode(type, a).isNaN() && decode(type, b).isNaN());
}

Column edgeValues(Type type) {
  Column values = type.isInteger() ? integerEdges(type) : floatEdges(type);
  llvm::sort(values);
  values.erase(llvm::unique(values), values.end());
  return values;
}

std::array<Column, 2> edgePairs(Type type) {
  Column values = edgeValues(type);
  std::array<Column, 2> pairs;
  for (uint64_t a : values)
    for (uint64_t b : values) {
      pairs[0].push_back(a);
      pairs[1].push_back(b);
    }
  return pairs;
}

Primitive::Primitive(Harness &harness, ir::MapKind kind, Type from, Type to)
    : kind(kind), from(from), to(to),
      title((ir::stringifyMapKind(kind) + " " + ir::spell(from)).str()) {
  if (kind == ir::MapKind::Cast)
    title += " to " + ir::spell(to);
  const CpuTarget &target = harness.backend.target();
  for (int64_t lanes : {2 * target.lanes, 3, 0})
    forms.push_back(compile(harness.backend, lanes, target));
  if (kind == ir::MapKind::Rem)
    forms.push_back(compile(harness.backend, 0, {.lanes = 1, .hasFma = target.hasFma}));
}

Type Primitive::operandType(size_t index) const {
  bool isCondition = kind == ir::MapKind::Select && index == 0;
  return isCondition ? mlir::IntegerType::get(from.getContext(), 1) : from;
}

Primitive::Form Primitive::compile(Backend &backend, int64_t lanes, const CpuTarget &target) const {
  mlir::OpBuilder builder(from.getContext());
  mlir::Location at = builder.getUnknownLoc();
  mlir::OwningOpRef<mlir::ModuleOp> module = mlir::ModuleOp::create(at);
  builder.setInsertionPointToStart(module->getBody());
  Type pointer = builder.getType<LLVM::LLVMPointerType>(), i64 = builder.getI64Type();
  auto function = LLVM::LLVMFuncOp::create(
      builder, at, "loop",
      LLVM::LLVMFunctionType::get(builder.getType<LLVM::LLVMVoidType>(), {pointer, pointer, i64}));
  builder.setInsertionPointToStart(function.addEntryBlock(builder));

  auto constant = [&](int64_t value) -> Value {
    return LLVM::ConstantOp::create(builder, at, i64, value);
  };
  auto address = [&](Value base, Type element, Value index) -> Value {
    return LLVM::GEPOp::create(builder, at, pointer, element, base, mlir::ValueRange{index});
  };
  auto shaped = [&](Type type) { return lanes ? mlir::VectorType::get({lanes}, type) : type; };
  auto stored = [&](Type type) {
    return type.isInteger(1) ? builder.getI8Type() : registerType(type);
  };

  SmallVector<Value> arrays;
  for (unsigned i = 0; i < ir::infoOf(kind).arity; ++i)
    arrays.push_back(LLVM::LoadOp::create(builder, at, pointer,
                                          address(function.getArgument(1), pointer, constant(i))));
  Value start = constant(0), step = constant(std::max<int64_t>(lanes, 1));
  auto loop = mlir::scf::ForOp::create(builder, at, start, function.getArgument(2), step);
  LLVM::ReturnOp::create(builder, at, mlir::ValueRange{});

  builder.setInsertionPointToStart(loop.getBody());
  SmallVector<Value> inputs;
  for (auto [i, array] : llvm::enumerate(arrays)) {
    Type type = operandType(i);
    Value input = LLVM::LoadOp::create(builder, at, shaped(stored(type)),
                                       address(array, stored(type), loop.getInductionVar()), 1);
    if (type.isInteger(1))
      input = LLVM::TruncOp::create(builder, at, shaped(type), input);
    inputs.push_back(input);
  }
  Value result = ScalarEmitter(builder, target).emit(at, kind, from, to, inputs);
  if (to.isInteger(1))
    result = LLVM::ZExtOp::create(builder, at, shaped(stored(to)), result);
  LLVM::StoreOp::create(builder, at, result,
                        address(function.getArgument(0), stored(to), loop.getInductionVar()), 1);

  if (failed(mlir::verify(*module)) || failed(convertToLlvmDialect(*module)))
    throw std::runtime_error("cannot lower " + title);
  auto unit = backend.compile(*module, lanes ? Backend::Effort::Tuned : Backend::Effort::Quick);
  if (!unit)
    throw std::runtime_error(llvm::toString(unit.takeError()));
  void *code = (*unit)->find("loop");
  return {std::move(*unit), reinterpret_cast<decltype(Form::loop)>(code)};
}

std::optional<Column> Primitive::run(ArrayRef<Column> operands) const {
  size_t count = operands.front().size(), padded = llvm::alignTo(count, padding);
  std::vector<std::vector<char>> arrays;
  SmallVector<const void *> addresses;
  for (size_t i = 0; i < ir::infoOf(kind).arity; ++i) {
    size_t size = byteSize(operandType(i));
    std::vector<char> &array = arrays.emplace_back(padded * size);
    for (size_t j = 0; j < count; ++j)
      std::memcpy(&array[j * size], &operands[i][j], size);
    addresses.push_back(array.data());
  }

  Column results;
  size_t size = byteSize(to);
  for (const Form &form : forms) {
    std::vector<char> array(padded * size);
    form.loop(array.data(), addresses.data(), static_cast<int64_t>(padded));
    for (size_t j = 0; j < count; ++j) {
      uint64_t bits = 0;
      std::memcpy(&bits, &array[j * size], size);
      if (results.size() == j)
        results.push_back(bits);
      if (!same(to, bits, results[j])) {
        llvm::errs() << "two forms disagree: ";
        reportWrong(operands, j, bits, results[j]);
        return std::nullopt;
      }
    }
  }
  return results;
}

void Primitive::reportWrong(ArrayRef<Column> operands, size_t index, uint64_t got,
                            uint64_t wanted) const {
  llvm::errs() << title << " of";
  for (const Column &operand : operands.take_front(ir::infoOf(kind).arity))
    llvm::errs() << llvm::formatv(" {0:x}", operand[index]);
  llvm::errs() << llvm::formatv(" gives {0:x} instead of {1:x}\n", got, wanted);
}

} // namespace oblea::ulp
