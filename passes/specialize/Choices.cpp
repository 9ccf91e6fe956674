#include "passes/specialize/Choices.h"

namespace oblea::specializer {

using ir::MapKind;

SmallVector<int32_t> Choices::conflictsIn(const Abstract &chosen) const {
  llvm::SetVector<int32_t, SmallVector<int32_t>> found;
  if (chosen.kind == Abstract::Conflict)
    found.insert(chosen.slot);
  for (size_t next = 0; next < found.size(); ++next)
    for (const Conflict &conflict = heap.conflicts[found[next]];
         const Abstract &side : {conflict.yes, conflict.no})
      if (side.kind == Abstract::Conflict)
        found.insert(side.slot);
  SmallVector<int32_t> numbers = found.takeVector();
  llvm::sort(numbers);
  return numbers;
}

Result Choices::read(const Abstract &chosen, llvm::function_ref<Result(Object &)> part) {
  constexpr size_t mostRemembered = 64;
  DenseMap<int32_t, Abstract> values;
  auto valueOf = [&](const Abstract &side) {
    return side.kind == Abstract::Conflict ? Result(values.at(side.slot)) : part(*heap.deref(side));
  };
  for (int32_t number : conflictsIn(chosen)) {
    Conflict conflict = heap.conflicts[number];
    Result yes = budget.checkLimits() ? valueOf(conflict.yes) : std::nullopt;
    Result no = yes ? valueOf(conflict.no) : std::nullopt;
    if (!no)
      return std::nullopt;
    SmallVector<Selected, 2> &known = selected[number];
    const auto *same = llvm::find_if(
        known, [&](const Selected &each) { return each.yes == *yes && each.no == *no; });
    if (same != known.end()) {
      values[number] = same->result;
      continue;
    }
    values[number] = joins.choose(conflict.condition, *yes, *no);
    if (yes->kind >= Abstract::Reference && known.size() < mostRemembered)
      known.push_back({*yes, *no, values[number]});
  }
  return valueOf(chosen);
}

Value Choices::areSame(const Abstract &left, const Abstract &right) {
  Value isSame = dag.truth(false);
  llvm::MapVector<Object *, Value> others = sidesOf(right);
  for (auto [one, isOne] : sidesOf(left))
    for (auto [other, isOther] : others)
      if (&one->origin() == &other->origin())
        isSame = dag.map(MapKind::Or, {isSame, dag.map(MapKind::And, {isOne, isOther})});
  return isSame;
}

llvm::MapVector<Object *, Value> Choices::sidesOf(const Abstract &chosen) {
  llvm::MapVector<Object *, Value> sides;
  DenseMap<int32_t, Value> conditions;
  auto add = [&](const Abstract &side, Value condition) {
    Value &known =
        side.kind == Abstract::Conflict ? conditions[side.slot] : sides[heap.deref(side)];
    known = known ? dag.map(MapKind::Or, {known, condition}) : condition;
  };
  add(chosen, dag.truth(true));
  for (SmallVector<int32_t> numbers = conflictsIn(chosen);
       int32_t number : llvm::reverse(numbers)) {
    const Conflict &conflict = heap.conflicts[number];
    Value here = conditions.at(number);
    add(conflict.yes, dag.map(MapKind::And, {here, conflict.condition}));
    add(conflict.no, dag.map(MapKind::And, {here, dag.negate(conflict.condition)}));
  }
  return sides;
}

} // namespace oblea::specializer
