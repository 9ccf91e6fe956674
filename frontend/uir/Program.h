// A valid `.uir` program, at the tensor level of the format. docs/uir.md describes it.
#pragma once

#include "frontend/uir/Graph.h"
#include "runtime/tensor/Tensor.h"

#include <map>

namespace oblea::uir {

/// A `buffer` or an `alloc`.
struct Array {
  const Node *last;
  /// Null for zeros.
  rt::Ref<rt::Tensor> contents;
  /// Empty unless the contents come from a file.
  Token url;
  Token sha256;
};

struct Assertion {
  Token name;
  const Node *node;
};

struct Program {
  Text text;
  Graph graph;
  std::vector<Array> arrays;
  /// The number of the array in each slot.
  std::map<int32_t, size_t> slots;
  std::vector<Assertion> assertions;
  /// Every node after its operands, and every store after the loads of the version that it writes.
  std::vector<const Node *> order;
};

/// Validates every statement, used or not, and reads the data files. Fails with null.
std::unique_ptr<Program> readProgram(const std::string &path);

} // namespace oblea::uir
