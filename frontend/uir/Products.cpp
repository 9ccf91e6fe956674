#include "frontend/uir/Products.h"

#include "frontend/uir/Exact.h"

namespace oblea::uir {

// sum over k of A[k, i, 1] B[k, 1, j] = transpose(A) B, with the axes in any order and the factors
// in either. Only a NaN's payload depends on the latter, and the format never shows one.
Value lowerAsProduct(DagBuilder &dag, const Node &sum, ArrayRef<Value> values) {
  const Node *terms = sum.operands[0];
  if (terms->rank() != 3 || sum.rank() != 2)
    return {};
  Shape order = {0, 1, 2};
  if (terms->op == Op::Permute) {
    order.assign(terms->numbers);
    terms = terms->operands[0];
  }
  if (terms->op != Op::Mul)
    return {};
  auto factors = llvm::map_to_vector(terms->operands, [](const Node *factor) {
    bool stretched = factor->op == Op::Expand && factor->operands[0]->rank() != 0;
    return stretched ? factor->operands[0] : factor;
  });
  int64_t k = order[0];
  int64_t i = order[1];
  int64_t j = order[2];
  auto separate = [&] { return factors[0]->shape[j] == 1 && factors[1]->shape[i] == 1; };
  if (!separate())
    std::swap(factors[0], factors[1]);
  if (!separate())
    return {};
  auto matrix = [&](const Node *factor, int64_t rows, int64_t columns) {
    Value stored = dag.reshape(values[factor->id], {factor->shape[std::min(rows, columns)],
                                                    factor->shape[std::max(rows, columns)]});
    return dag.broadcast(rows < columns ? stored : dag.swapLastAxes(stored),
                         {terms->shape[rows], terms->shape[columns]});
  };
  Value left = matrix(factors[0], i, k);
  return sequentialMatmul(dag, left, matrix(factors[1], k, j));
}

} // namespace oblea::uir
