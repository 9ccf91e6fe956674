// A kernel, decoded into the few kinds of step that a warp executes.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace oblea::sim {

constexpr unsigned warpSize = 32;

constexpr uint64_t lowBits(uint64_t count) {
  return count >= 64 ? ~uint64_t{0} : (uint64_t{1} << count) - 1;
}

struct Type {
  enum Kind : uint8_t { Predicate, Bits, Unsigned, Signed, Float, BFloat };
  Kind kind = Bits;
  uint8_t bits = 64;
  /// Two values of `bits` bits each, as in f16x2.
  bool isPair = false;

  bool operator==(const Type &) const = default;
  bool isFloat() const { return kind >= Float; }
  bool isInteger() const { return kind == Unsigned || kind == Signed; }
  unsigned width() const { return isPair ? 2 * bits : bits; }
  uint64_t topBit() const { return uint64_t{1} << (bits - 1); }
  uint64_t signBit() const { return kind == Signed ? topBit() : 0; }
  /// An integer that compares, unsigned, as `value` does.
  uint64_t ordered(uint64_t value) const { return (value & lowBits(bits)) ^ signBit(); }
  uint64_t extend(uint64_t value) const { return ordered(value) - signBit(); }
};

constexpr Type pred{Type::Predicate, 1}, b16{Type::Bits, 16}, b32{Type::Bits, 32},
    u32{Type::Unsigned, 32}, u64{Type::Unsigned, 64}, f32{Type::Float, 32}, f64{Type::Float, 64};

enum class Rounding : uint8_t { Nearest, Zero, Down, Up };
enum class Space : uint8_t { Generic, Global, Constant, Shared, Local, Parameter };
enum class Shuffle : uint8_t { Up, Down, Butterfly, Index };

/// One register of a warp. The bits above its declared width hold anything: readers drop them.
struct alignas(64) Lanes : std::array<uint64_t, warpSize> {};

/// An index into a warp's registers. Literals and special registers have one too.
using Register = uint32_t;
enum : Register {
  /// Takes results that nothing reads. As a guard it means that there is none.
  Sink,
  LaneId,
  ThreadId,
  BlockSize = ThreadId + 3,
  BlockId = BlockSize + 3,
  GridSize = BlockId + 3,
  Carry = GridSize + 3,
  FirstFreeRegister,
};

/// What a computation knows besides its inputs.
struct Detail {
  Type type;
  /// The type that a conversion starts from.
  Type source;
  Rounding rounding = Rounding::Nearest;
  /// Each instruction gives this its own meaning.
  uint8_t mode = 0;
};

/// Computes all lanes, active or not, so it must accept any bits. `result` may be an input.
using Compute = void (*)(Lanes &result, const Lanes &a, const Lanes &b, const Lanes &c, Detail);

struct Step {
  enum Kind : uint8_t {
    /// outputs[0] = compute(inputs).
    Computation,
    /// The same, with the processor's rounding mode set.
    RoundedComputation,
    /// The address is inputs[0] + offset, and the `count` values are `outputs`, even for a store.
    Load,
    Store,
    LoadParameter,
    /// 16 bytes to shared memory at inputs[0] + offset, of which inputs[2] come from the global
    /// address inputs[1], and the rest are zeros.
    StartCopy,
    CommitCopies,
    /// Finishes all but the latest `offset` groups of copies.
    AwaitCopies,
    // From here on, a step may split or suspend the lanes that reach it.
    Branch,
    Exit,
    Trap,
    Barrier,
    // These wait for the lanes that inputs[3] names.
    WarpBarrier,
    WarpShuffle,
    WarpBallot,
    /// Carries out the kernel's product number `target`.
    WarpProduct,
  };
  Kind kind = Computation;
  bool isGuardNegated = false;
  Space space = Space::Generic;
  uint8_t count = 1;
  Register guard = Sink;
  Detail detail;
  Compute compute = nullptr;
  std::array<Register, 4> outputs{};
  std::array<Register, 4> inputs{};
  int64_t offset = 0;
  uint32_t target = 0;
  /// Of the parts of a diverged warp, the one at the lowest rank goes first.
  uint32_t rank = 0;
  uint32_t line = 0;
};

/// d = a b + c, on matrices of 16 by 16. Each lane holds eight elements that are consecutive in
/// memory: the halves two to a register, and the floats one.
struct FragmentProduct {
  Type half;
  std::array<bool, 2> isByColumns;
  std::array<std::vector<Register>, 2> factors;
  std::vector<Register> c;
  std::vector<Register> d;
};

/// A variable among the parameters, in shared memory or in local memory.
struct Extent {
  uint32_t offset = 0;
  uint32_t size = 0;
};

/// Shared and local variables lie far apart, so that an index cannot reach from one into the next.
constexpr unsigned variableShift = 24;
constexpr uint64_t variableAddress(uint64_t index) { return (index + 1) << variableShift; }
/// Where shared and local addresses appear among the generic ones.
constexpr uint64_t sharedWindow = uint64_t{1} << 61, localWindow = uint64_t{1} << 60;

struct Variables {
  std::vector<Extent> extents;
  uint32_t bytes = 0;
};

using Dimensions = std::array<uint32_t, 3>;

constexpr uint32_t sharedBytesPerBlock = 48 << 10;
/// What a kernel can ask for on every GPU from sm_80 on.
constexpr uint32_t mostSharedBytesPerBlock = 99 << 10;

struct Kernel {
  std::string name;
  /// Every jump and every way into a label is a Branch, and the last step is an Exit.
  std::vector<Step> steps;
  Register registers = FirstFreeRegister;
  std::vector<std::pair<Register, uint64_t>> literals;
  std::vector<FragmentProduct> products;
  Variables parameters;
  /// The first stands for dynamic shared memory, which follows the others.
  Variables shared{.extents = {Extent()}};
  Variables local;
  /// The size of the narrowest access that can reach shared memory.
  uint32_t sharedGranule = 16;
  uint64_t maxThreads = 1024;
  /// Set by cuFuncSetAttribute.
  mutable std::optional<uint32_t> mostDynamicShared;
  std::optional<Dimensions> requiredBlock;
};

/// Sets the ranks so that diverged lanes meet again as early as they can.
void rankSteps(std::vector<Step> &steps);

} // namespace oblea::sim
