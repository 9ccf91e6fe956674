#include "passes/rules/Families.h"

namespace oblea {

template <typename... Ops> static void attachAll(mlir::MLIRContext &context) {
  auto attachOne = [&]<typename Op>(std::type_identity<Op>) {
    if constexpr (Op::template hasTrait<ir::trait::HasRules>())
      rules::attach<Op>(context);
  };
  (attachOne(std::type_identity<Ops>()), ...);
}

void registerRules(mlir::DialectRegistry &registry) {
  registry.addExtension(+[](mlir::MLIRContext *context, ir::ObleaDialect *) {
    attachAll<
#define GET_OP_LIST
#include "mlir-dialects/Ops.cpp.inc"
        >(*context);
  });
}

std::optional<int64_t> PrimitiveCall::axis(size_t position, Value of) {
  std::optional<int64_t> written = of ? integer(position, "an axis") : std::nullopt;
  return written ? rt::resolveAxis(*written, dims(ir::shapeOf(of))) : std::nullopt;
}

const Primitive *findPrimitive(StringRef builtin) {
  for (ArrayRef<Primitive> family :
       {rules::primitivesOfViews(), rules::primitivesOfReductions(), rules::primitivesOfRoutines()})
    for (const Primitive &primitive : family)
      if (primitive.builtin == builtin)
        return &primitive;
  return nullptr;
}

} // namespace oblea
