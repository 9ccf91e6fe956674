// `Tree`'s walks over what an object reaches.
#include "runtime/builtins/Builtins.h"
#include "runtime/tensor/Region.h"
#include "runtime/tensor/Tensor.h"

#include <algorithm>
#include <unordered_set>

namespace oblea::rt {
namespace {

std::string join(const std::string &path, const std::string &step) {
  return path.empty() ? step : path + "." + step;
}

struct Leaf {
  std::string path;
  Tensor *tensor;
};

/// Visits each object once: in declaration order, depth first, and none under a frozen field or
/// inside a function value.
template <typename Visit> void forEachTrainable(Object *root, Visit visit) {
  std::unordered_set<Object *> seen;
  std::vector<std::pair<std::string, Object *>> work = {{"", root}};
  while (!work.empty()) {
    auto [path, object] = std::move(work.back());
    work.pop_back();
    if (!object || !seen.insert(object).second)
      continue;
    visit(path, *object);
    const TypeInfo &type = *object->type;
    if (type.kind == TypeInfo::Array && type.item->isReference()) {
      auto items = static_cast<Array *>(object)->items<Object *>();
      for (size_t i = items.size(); i-- > 0;)
        work.emplace_back(join(path, std::to_string(i)), items[i]);
    } else if (type.kind == TypeInfo::Instance) {
      for (size_t i = type.fields.size(); i-- > 0;)
        if (type.fields[i].type->isReference() && !type.fields[i].frozen)
          work.emplace_back(join(path, type.fields[i].name),
                            asObject(static_cast<Instance *>(object)->fields()[i]));
    }
  }
}

/// Those of the float tensors that are no views of another.
std::optional<std::vector<Leaf>> leavesOf(Object *root) {
  std::vector<Leaf> leaves;
  forEachTrainable(root, [&](const std::string &path, Object &object) {
    if (object.type->kind == TypeInfo::Tensor && isFloat(object.type->dtype))
      leaves.push_back({path, static_cast<Tensor *>(&object)});
  });
  std::vector<Leaf *> shared;
  std::vector<Region> regions;
  for (Leaf &leaf : leaves) {
    const Tensor &tensor = *leaf.tensor;
    if (tensor.layout.size() > 0 && (tensor.storage->references > 1 || tensor.storage->giveBack)) {
      shared.push_back(&leaf);
      regions.push_back({std::bit_cast<int64_t>(tensor.data), tensor.dtype(), tensor.layout});
    }
  }
  Ownership found = findOwners(regions);
  if (found.clash) {
    failPartialOverlap(shared[found.clash->first]->path, shared[found.clash->second]->path);
    return std::nullopt;
  }
  for (size_t i = 0; i < shared.size(); ++i)
    if (found.owners[i] != i)
      shared[i]->tensor = nullptr;
  std::erase_if(leaves, [](const Leaf &leaf) { return !leaf.tensor; });
  return leaves;
}

bool giveObjects(Slot *result, const TypeInfo &type, const std::vector<Object *> &objects) {
  Array *array = newArray(type, std::ssize(objects));
  for (int64_t i = 0; array && i < array->count; ++i) {
    retain(objects[i]);
    array->initialize(i, asSlot(objects[i]));
  }
  return giveObject(result, array);
}

bool leaves(Slot *result, const Slot *arguments, const CallTypes &types) {
  std::optional<std::vector<Leaf>> found = leavesOf(asObject(arguments[0]));
  if (!found)
    return false;
  DType wanted = types.result->item->dtype;
  std::vector<Object *> tensors;
  for (const Leaf &leaf : *found) {
    if (leaf.tensor->dtype() != wanted)
      return failLeafType(leaf.path, leaf.tensor->dtype(), wanted);
    tensors.push_back(leaf.tensor);
  }
  return giveObjects(result, *types.result, tensors);
}

bool names(Slot *result, const Slot *arguments, const CallTypes &types) {
  std::optional<std::vector<Leaf>> found = leavesOf(asObject(arguments[0]));
  if (!found)
    return false;
  std::vector<std::string> paths;
  for (Leaf &leaf : *found)
    paths.push_back(std::move(leaf.path));
  return giveStrings(result, *types.result, paths);
}

/// The float64 fields and items that `Grad` gives a gradient, with their paths.
std::vector<std::pair<std::string, Slot *>> numbersOf(Object *root) {
  std::vector<std::pair<std::string, Slot *>> found;
  auto isNumber = [](const TypeInfo *type) {
    return type->kind == TypeInfo::Scalar && type->dtype == DType::Float64;
  };
  forEachTrainable(root, [&](const std::string &path, Object &object) {
    const TypeInfo &type = *object.type;
    if (type.kind == TypeInfo::Array && isNumber(type.item))
      for (size_t i = 0; Slot &item : static_cast<Array &>(object).items<Slot>())
        found.emplace_back(join(path, std::to_string(i++)), &item);
    for (size_t i = 0; type.kind == TypeInfo::Instance && i < type.fields.size(); ++i)
      if (isNumber(type.fields[i].type) && !type.fields[i].frozen)
        found.emplace_back(join(path, type.fields[i].name),
                           static_cast<Instance &>(object).fields() + i);
  });
  return found;
}

bool numberNames(Slot *result, const Slot *arguments, const CallTypes &types) {
  std::vector<std::string> paths;
  for (auto &[path, place] : numbersOf(asObject(arguments[0])))
    paths.push_back(std::move(path));
  return giveStrings(result, *types.result, paths);
}

bool exchangeNumber(Slot *result, const Slot *arguments, const CallTypes &) {
  auto numbers = numbersOf(asObject(arguments[0]));
  if (arguments[1] < 0 || arguments[1] >= std::ssize(numbers))
    return failArrayIndex(arguments[1], std::ssize(numbers));
  return giveScalar(result, std::exchange(*numbers[arguments[1]].second, arguments[2]));
}

bool findInstances(Slot *result, const Slot *arguments, const CallTypes &types) {
  std::vector<Object *> found;
  std::unordered_set<Object *> seen;
  std::vector<Object *> work = {asObject(arguments[0])};
  while (!work.empty()) {
    Object *object = work.back();
    work.pop_back();
    if (!object || !seen.insert(object).second)
      continue;
    const TypeInfo &type = *object->type;
    // A class's own symbol is the first of its supertypes.
    if (std::ranges::count(type.supertypes, types.result->item->supertypes.front()))
      found.push_back(object);
    if (type.kind == TypeInfo::Array && type.item->isReference()) {
      auto items = static_cast<Array *>(object)->items<Object *>();
      work.insert(work.end(), items.rbegin(), items.rend());
    }
    for (size_t i = type.fields.size(); i-- > 0;)
      if (type.fields[i].type->isReference())
        work.push_back(asObject(static_cast<Instance *>(object)->fields()[i]));
  }
  return giveObjects(result, *types.result, found);
}

} // namespace

bool failLeafType(const std::string &path, DType found, DType wanted) {
  return fail(ErrorCode::Type, "leaf '" + path + "' is a " + tensorType(found).name +
                                   ", but Tree.leaves<" + std::string(nameOf(wanted)) +
                                   "> was asked for");
}

void addTreeBuiltins(BuiltinTable &table) {
  table.insert({{"tree.leaves", leaves},
                {"tree.names", names},
                {"tree.find", findInstances},
                {"tree.numberNames", numberNames},
                {"tree.exchangeNumber", exchangeNumber}});
}

} // namespace oblea::rt
