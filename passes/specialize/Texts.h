// Strings in transformed functions. They mostly end up in messages, so numbers in them stay open
// until something needs the characters.
#pragma once

#include "passes/specialize/Budget.h"
#include "passes/specialize/Heap.h"
#include "passes/specialize/Scalars.h"
#include "passes/specialize/Tensors.h"

namespace oblea::specializer {

class Texts {
public:
  Texts(DagBuilder &dag, Budget &budget, Scalars &scalars, Heap &heap, Tensors &memory)
      : dag(dag), budget(budget), scalars(scalars), heap(heap), memory(memory) {}

  Abstract newText(Text text);
  /// Of a string of the arguments, the plan then requires the same text.
  const Text &textOf(Object &string);
  bool appendText(Text &text, const Abstract &value, const rt::FormatSpec &spec = {},
                  int depth = 0);
  std::optional<std::string> pinText(const Text &text);

private:
  void appendTensor(Text &text, Value elements, const rt::FormatSpec &spec);

  DagBuilder &dag;
  Budget &budget;
  Scalars &scalars;
  Heap &heap;
  Tensors &memory;
};

} // namespace oblea::specializer
