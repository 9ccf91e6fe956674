#include "passes/specialize/Picks.h"

#include "runtime/tensor/Tensor.h"

namespace oblea::specializer {

bool Picks::hasLikeItems(rt::Array &array) {
  std::span items = array.items<rt::Tensor *>();
  if (llvm::is_contained(items, nullptr))
    return false;
  rt::Tensor &model = *items.front();
  int32_t first = signature.numberOf(&model);
  bool areApart = heap.sharersOf(&model).size() == 1;
  return llvm::all_of(llvm::seq(static_cast<int32_t>(items.size())), [&](int32_t place) {
    rt::Tensor &item = *items[place];
    auto hasAxis = [&](int64_t axis) {
      return item.layout.extents[axis] == model.layout.extents[axis] &&
             (item.layout.extents[axis] <= 1 ||
              item.layout.steps[axis] == model.layout.steps[axis]);
    };
    return signature.numberOf(&item) == first + place && item.readOnly == model.readOnly &&
           item.layout.rank == model.layout.rank &&
           llvm::all_of(llvm::seq(model.layout.rank), hasAxis) &&
           (areApart ? heap.sharersOf(&item).size() == 1
                     : signature.memoryOf(first + place) == signature.memoryOf(first));
  });
}

bool Picks::postpone(Object &array, const Abstract &index) {
  if (index.kind != Abstract::Operand || !array.real || array.type->item->kind != TypeInfo::Tensor)
    return false;
  if (!uses.contains(&array) &&
      (array.reads > 0 || !hasLikeItems(*static_cast<rt::Array *>(array.real))))
    return false;
  Use &use = uses.try_emplace(&array, Use{index}).first->second;
  use.reads += use.index == index;
  return use.index == index;
}

bool Picks::meetsOnlyPicked(Object &array, const Use &use, int32_t first) {
  auto picked = static_cast<int32_t>(first + use.index.bits);
  auto met = llvm::make_range(heap.adopted.lower_bound(first),
                              heap.adopted.lower_bound(static_cast<int32_t>(first + array.count)));
  // A write reaches its tensor a second time, as one of those that share its memory.
  return !array.modified && array.reads == use.reads && llvm::hasSingleElement(met) &&
         !met.begin()->second->isReachedTwice &&
         !prologue.has({rt::Opcode::Position, DType::Int64, picked});
}

void Picks::settle() {
  for (auto &[array, use] : uses) {
    int32_t first = signature.numberOf(rt::asObject(static_cast<rt::Array *>(array->real)->at(0)));
    if (!meetsOnlyPicked(*array, use, first)) {
      scalars.pin(use.index, "");
      continue;
    }
    scalars.pin(scalars.compute(ir::MapKind::Le, {Abstract::constant(0), use.index}), "");
    scalars.pin(scalars.compute(ir::MapKind::Lt, {use.index, Abstract::constant(array->count)}),
                "");
    prologue.append({.opcode = rt::Opcode::Pick,
                     .a = static_cast<int32_t>(first + use.index.bits),
                     .b = use.index.slot,
                     .immediate = first});
  }
}

} // namespace oblea::specializer
