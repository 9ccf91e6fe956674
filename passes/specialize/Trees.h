// `Tree`'s walks over what an object reaches. Each must find what the runtime's own finds, in the
// same order.
#pragma once

#include "passes/specialize/Budget.h"
#include "passes/specialize/Heap.h"
#include "passes/specialize/Sharing.h"
#include "passes/specialize/Texts.h"

namespace oblea::specializer {

class Trees {
public:
  enum class Walk : uint8_t {
    /// Leaves out frozen fields and what function values capture.
    Parameters,
    /// The same with dotted paths, which are quadratic in the length of a linked list.
    NamedParameters,
    Everything,
  };
  using Leaves = std::vector<std::pair<std::string, Object *>>;

  Trees(Budget &budget, Heap &heap, Sharing &sharing, Texts &texts)
      : budget(budget), heap(heap), sharing(sharing), texts(texts) {}

  /// Depth first, and each object once.
  bool walk(const Abstract &root, Walk kind,
            llvm::function_ref<void(const std::string &name, Object &object)> visit);
  /// Those of the float tensors that are no views of another.
  std::optional<Leaves> leavesOf(const Abstract &root);
  Result tree(Arguments arguments, const TypeInfo &result, bool names);
  Result findInstances(const Abstract &root, const TypeInfo &result);

private:
  std::optional<Leaves> floatTensorsOf(const Abstract &root);

  Budget &budget;
  Heap &heap;
  Sharing &sharing;
  Texts &texts;
};

} // namespace oblea::specializer
