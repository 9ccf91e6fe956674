// `Tree`'s walks over what an object reaches. Each must find what the runtime's own finds, in the
// same order.
#include "passes/specialize/Specializer.h"
#include "runtime/Tensor.h"

namespace oblea::specializer {

bool Specializer::walk(const Abstract &root, Walk kind,
                       llvm::function_ref<void(const std::string &, Object &)> visit) {
  DenseSet<Object *> seen;
  std::vector<std::pair<std::string, Abstract>> work = {{"", root}};
  while (!work.empty()) {
    auto [name, reference] = std::move(work.back());
    work.pop_back();
    if (reference == Abstract::reference(nullptr))
      continue;
    Object *object = deref(reference);
    if (!object || !checkLimits())
      return false;
    if (!seen.insert(object).second)
      continue;
    visit(name, *object);
    bool isArray = object->is(TypeInfo::Array);
    if (isArray ? !object->type->item->isReference()
                : kind == Walk::Parameters && !object->is(TypeInfo::Instance))
      continue;
    for (int64_t i = object->count; i-- > 0;) {
      if (!object->typeAt(i).isReference())
        continue;
      if (kind == Walk::Everything)
        work.emplace_back("", cellAt(*object, i).value);
      else if (isArray || !object->type->fields[i].frozen)
        work.emplace_back((name.empty() ? "" : name + ".") +
                              (isArray ? std::to_string(i) : object->type->fields[i].name),
                          cellAt(*object, i).value);
    }
  }
  return true;
}

std::optional<Specializer::Leaves> Specializer::leavesOf(const Abstract &root) {
  Leaves found;
  auto keep = [&](const std::string &name, Object &object) {
    if (object.is(TypeInfo::Tensor) && rt::isFloat(object.type->dtype))
      found.emplace_back(name, &object);
  };
  if (!walk(root, Walk::Parameters, keep))
    return std::nullopt;
  return found;
}

Result Specializer::tree(Arguments arguments, const TypeInfo &result, bool names) {
  std::optional<Leaves> leaves = leavesOf(arguments[0]);
  if (!leaves)
    return std::nullopt;
  SmallVector<Abstract> found;
  for (const auto &[name, leaf] : *leaves) {
    if (!names && leaf->type->dtype != result.item->dtype) {
      rt::failLeafType(name, leaf->type->dtype, result.item->dtype);
      return std::nullopt;
    }
    found.push_back(names ? newText({{name}}) : Abstract::reference(leaf));
  }
  return Abstract::reference(newFilled(result, found));
}

Result Specializer::findInstances(const Abstract &root, const TypeInfo &result) {
  SmallVector<Abstract> found;
  auto keep = [&](const std::string &, Object &object) {
    if (llvm::is_contained(object.type->supertypes, result.item->supertypes.front()))
      found.push_back(Abstract::reference(&object));
  };
  if (!walk(root, Walk::Everything, keep))
    return std::nullopt;
  return Abstract::reference(newFilled(result, found));
}

} // namespace oblea::specializer
