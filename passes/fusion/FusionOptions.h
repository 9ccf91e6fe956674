#pragma once

namespace oblea {

/// Which kinds of fusion may happen. None of them changes a result.
struct FusionOptions {
  /// A chain of elementwise operations becomes one loop.
  bool elementwise = true;
  /// A reduction computes its operand as it goes, and reductions share a pass.
  bool reduction = true;
  /// What uses the reduction of a row joins its kernel.
  bool row = true;
  /// What uses a matrix product joins its kernel.
  bool epilogue = true;
  /// The kernels are for a GPU.
  bool forGpu = false;

  static FusionOptions off() { return {false, false, false, false}; }
  bool operator==(const FusionOptions &) const = default;
  bool all() const { return elementwise && reduction && row && epilogue; }
};

} // namespace oblea
