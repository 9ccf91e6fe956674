#include "passes/specialize/Checks.h"

#include "llvm/Support/SaveAndRestore.h"

namespace oblea::specializer {

using ir::MapKind;

void Checks::addCheck(Value condition, ErrorCode code, const Text &message) {
  Check check{paths.onThisPath(condition), code, message.pieces};
  if (mlir::TypedAttr fixed = splatOf(check.condition); fixed && !ir::toSlot(fixed))
    return;
  for (const auto &[value, spec] : message.values) {
    check.values.push_back(scalars.nodeOf(value));
    check.formats.push_back(spec);
  }
  SmallVector<Operation *> callers = callStack.calls();
  check.trace = callStack.traceOf(callers);
  // The plan has the trace as text.
  budget.bytes +=
      2 * sizeof(Check) + message.bytes() + callers.size() * (sizeof(rt::Site) + 2 * entryOverhead);
  checks.push_back(std::move(check));
}

Result Checks::raise(ErrorCode code, const Text &message) {
  if (!paths.current &&
      llvm::all_of(message.values, [](const auto &value) { return value.first.isKnown(); }))
    return fault(code, texts.pinText({message.pieces, message.values}).value_or(""));
  addCheck(dag.truth(true), code, message);
  paths.gone = true;
  return Abstract::constant(0);
}

bool Checks::checkLengths(const Abstract &fails, ErrorCode code, const Text &message) {
  if (fails.isKnown())
    return scalars.pin(fails, "") == 0 || rt::fail(code, "the lengths do not fit");
  addCheck(fails.node, code, message);
  return true;
}

Result Checks::checkIndex(const Abstract &index, const Abstract &count, const Abstract &shown,
                          llvm::function_ref<Text()> where) {
  Abstract last = scalars.compute(MapKind::Sub, {count, Abstract::constant(1)});
  if (ranges.isWithin(index, 0, last))
    return index;
  Abstract zero = Abstract::constant(0);
  Abstract outside = count == zero ? Abstract::constant(1, DType::Bool)
                                   : scalars.compute(MapKind::Or,
                                                     {scalars.compute(MapKind::Lt, {index, zero}),
                                                      scalars.compute(MapKind::Lt, {last, index})},
                                                     DType::Bool);
  if (outside.isKnown() && scalars.pin(outside, "") == 0)
    return index;
  Text message = Text{{"index ", " is outside "}, {{shown, {}}}} + where();
  if (outside.isKnown())
    return raise(ErrorCode::Index, message);
  addCheck(outside.node, ErrorCode::Index, message);
  return scalars.compute(MapKind::Max, {scalars.compute(MapKind::Min, {index, last}), zero});
}

Value Checks::allPass() {
  auto known =
      llvm::find_if(llvm::reverse(checks), [](const Check &check) { return check.allPass; });
  Value pass = known == checks.rend() ? dag.truth(true) : known->allPass;
  for (Check &check : llvm::make_range(known.base(), checks.end()))
    pass = check.allPass = dag.map(MapKind::And, {pass, dag.negate(check.condition)});
  return pass;
}

void Checks::emitChecks() {
  mlir::Builder builder(dag.context());
  llvm::SaveAndRestore place(dag.origin);
  for (const Check &check : checks) {
    auto formats =
        llvm::map_to_vector(check.formats, [&](const rt::FormatSpec &spec) -> mlir::Attribute {
          return builder.getAttr<ir::FormatAttr>(spec.align, spec.plus, spec.zeroPad, spec.grouped,
                                                 spec.width, spec.precision, spec.style);
        });
    dag.origin = Location(check.trace);
    dag.append<ir::CheckOp>(check.condition, check.values, rt::nameOf(check.code),
                            builder.getStrArrayAttr(llvm::to_vector_of<StringRef>(check.pieces)),
                            formats.empty() ? nullptr : builder.getArrayAttr(formats));
  }
}

} // namespace oblea::specializer
