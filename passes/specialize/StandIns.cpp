#include "passes/specialize/StandIns.h"

#include "runtime/tensor/Tensor.h"

namespace oblea {

bool planWithStandIns(ProgramView &program, Operation *function, ArrayRef<Shape> shapes,
                      rt::Planner planner) {
  auto refuse = [&](rt::ErrorCode code, const Twine &message) {
    rt::fail(code, message.str());
    rt::addFrame(ir::siteOf(function->getLoc(),
                            mlir::SymbolTable::getSymbolName(function).strref().split('#').first));
    return false;
  };
  ArrayRef<Type> params = ir::signatureOf(function).getInputs();
  auto tensorCount = static_cast<size_t>(llvm::count_if(params, llvm::IsaPred<ir::HandleType>));
  if (tensorCount != shapes.size())
    return refuse(rt::ErrorCode::Shape,
                  "this function needs one shape for each tensor parameter: " + Twine(tensorCount) +
                      ", not " + Twine(shapes.size()));
  std::vector<rt::Ref<rt::Tensor>> tensors;
  SmallVector<rt::Slot> arguments;
  std::vector<const rt::TypeInfo *> types;
  for (Type param : params) {
    types.push_back(&program.typeOf(param));
    if (ir::isScalar(param)) {
      arguments.push_back(ir::toSlot(ir::numberAttr(param, 1)));
      continue;
    }
    auto handle = dyn_cast<ir::HandleType>(param);
    if (!handle)
      return refuse(rt::ErrorCode::Type,
                    "shapes stand in for tensors only, not for " + ir::spell(param));
    rt::Dims shape = shapes.consume_front();
    if (!rt::checkShape(shape) ||
        !tensors.emplace_back(
            rt::newTensor(ir::toDType(handle.getElement()), rt::Layout::rowMajor(shape))))
      return false;
    arguments.push_back(rt::asSlot(tensors.back().get()));
  }
  return rt::Callable(std::move(types), std::move(planner)).call(nullptr, arguments.data());
}

} // namespace oblea
