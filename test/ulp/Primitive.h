// One elementwise primitive, compiled into loops over arrays.
#pragma once

#include "jit/llvm/Backend.h"

#include <random>

namespace oblea::ulp {

/// Elements of any type, each as its bits.
using Column = std::vector<uint64_t>;

/// What the checks share.
struct Harness {
  mlir::Builder types;
  Backend &backend;
  std::mt19937_64 random;
};

/// The value of a float's bits. Exact.
llvm::APFloat decode(Type type, uint64_t bits);
/// The bits of the nearest value of a float type.
uint64_t encode(Type type, llvm::APFloat value);
/// Whether the bits are equal, or are both NaN.
bool same(Type type, uint64_t a, uint64_t b);

/// The values of `type` where mistakes gather: limits, ties, zeros, infinities and NaNs.
Column edgeValues(Type type);
/// Every pair of edge values.
std::array<Column, 2> edgePairs(Type type);

class Primitive {
public:
  Primitive(Harness &harness, ir::MapKind kind, Type from, Type to);

  const std::string &name() const { return title; }

  /// Runs as a kernel would, on a count that is a multiple of 32.
  void runVectors(void *results, const void *const *operands, int64_t count) const {
    forms.front().loop(results, operands, count);
  }

  /// Runs on full vectors, on vectors of an odd length, and on scalars without optimization; `%`
  /// also as a GPU thread has it. Reports it and gives nothing if they differ.
  std::optional<Column> run(ArrayRef<Column> operands) const;

  /// Prints the operands of a wrong result.
  void reportWrong(ArrayRef<Column> operands, size_t index, uint64_t got, uint64_t wanted) const;

private:
  struct Form {
    std::unique_ptr<CodeUnit> unit;
    void (*loop)(void *results, const void *const *operands, int64_t count);
  };

  Form compile(Backend &backend, int64_t lanes, const CpuTarget &target) const;
  Type operandType(size_t index) const;

  ir::MapKind kind;
  Type from, to;
  std::string title;
  std::vector<Form> forms;
};

} // namespace oblea::ulp
