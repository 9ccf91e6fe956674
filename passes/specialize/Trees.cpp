#include "passes/specialize/Trees.h"

#include "runtime/builtins/Builtins.h"

namespace oblea::specializer {

bool Trees::walk(const Abstract &root, Walk kind,
                 llvm::function_ref<void(const std::string &, Object &)> visit) {
  DenseSet<Object *> seen;
  std::vector<std::pair<std::string, Abstract>> work = {{"", root}};
  while (!work.empty()) {
    auto [name, reference] = std::move(work.back());
    work.pop_back();
    if (reference == Abstract::reference(nullptr))
      continue;
    Object *object = heap.deref(reference);
    if (!object || !budget.checkLimits())
      return false;
    if (!seen.insert(object).second)
      continue;
    visit(name, *object);
    bool isArray = object->is(TypeInfo::Array);
    if (!object->holdsObjects() || (kind != Walk::Everything && object->is(TypeInfo::Function)))
      continue;
    for (int64_t i = object->count; i-- > 0;) {
      if (!object->typeAt(i).isReference() ||
          (kind != Walk::Everything && !isArray && object->type->fields[i].frozen))
        continue;
      std::string dotted;
      if (kind == Walk::NamedParameters)
        dotted = (name.empty() ? "" : name + ".") +
                 (isArray ? std::to_string(i) : object->type->fields[i].name);
      work.emplace_back(std::move(dotted), heap.cellAt(*object, i).value);
    }
  }
  return true;
}

std::optional<Trees::Leaves> Trees::leavesOf(const Abstract &root) {
  std::optional<Leaves> leaves = floatTensorsOf(root);
  if (!leaves)
    return std::nullopt;
  std::optional<std::vector<Cluster>> clusters =
      sharing.clustersOf(llvm::to_vector(llvm::make_second_range(*leaves)), leaves->size());
  if (!clusters)
    return std::nullopt;
  DenseSet<Object *> views;
  for (const Cluster &cluster : *clusters) {
    rt::Ownership found = rt::findOwners(cluster.regions);
    if (found.clash) {
      auto pathOf = [&](size_t i) {
        return std::ranges::find(*leaves, cluster.tensors[i], &Leaves::value_type::second)->first;
      };
      rt::failPartialOverlap(pathOf(found.clash->first), pathOf(found.clash->second));
      return std::nullopt;
    }
    for (auto [number, owner] : llvm::enumerate(found.owners))
      if (owner != number)
        views.insert(cluster.tensors[number]);
  }
  std::erase_if(*leaves, [&](const auto &leaf) { return views.contains(leaf.second); });
  return leaves;
}

Result Trees::tree(Arguments arguments, const TypeInfo &result, bool names) {
  std::optional<Leaves> leaves = leavesOf(arguments[0]);
  if (!leaves)
    return std::nullopt;
  SmallVector<Abstract> found;
  for (const auto &[name, leaf] : *leaves) {
    if (!names && leaf->type->dtype != result.item->dtype) {
      rt::failLeafType(name, leaf->type->dtype, result.item->dtype);
      return std::nullopt;
    }
    found.push_back(names ? texts.newText({{name}}) : Abstract::reference(leaf));
  }
  return Abstract::reference(heap.newFilled(result, found));
}

Result Trees::findInstances(const Abstract &root, const TypeInfo &result) {
  SmallVector<Abstract> found;
  DenseSet<Object *> origins;
  auto keep = [&](const std::string &, Object &object) {
    if (llvm::is_contained(object.type->supertypes, result.item->supertypes.front()) &&
        origins.insert(&object.origin()).second)
      found.push_back(Abstract::reference(&object));
  };
  if (!walk(root, Walk::Everything, keep))
    return std::nullopt;
  return Abstract::reference(heap.newFilled(result, found));
}

std::optional<Trees::Leaves> Trees::floatTensorsOf(const Abstract &root) {
  Leaves found;
  auto keep = [&](const std::string &name, Object &object) {
    if (object.isFloatTensor())
      found.emplace_back(name, &object);
  };
  if (!walk(root, Walk::NamedParameters, keep))
    return std::nullopt;
  return found;
}

} // namespace oblea::specializer
