// A thread's floating-point mode: its rounding, whether it flushes subnormal numbers, and which
// exceptions trap. Our results assume IEEE's defaults, but an embedder may have chosen others.
//
// Reading the mode is cheap and writing it is not, so it is written only where it differs.
#pragma once

#include <cstdint>
#include <utility>

namespace oblea::rt {

#if defined(__x86_64__)
struct FloatMode {
  uint32_t sse = 0x1F80;
  /// The C library asks the x87 unit how to round.
  uint16_t x87 = 0x037F;

  static FloatMode current() {
    // Two variables, since loading both at once would wait for the stores.
    uint32_t sse = 0;
    uint16_t x87 = 0;
    asm volatile("stmxcsr %0\n\tfnstcw %1" : "=m"(sse), "=m"(x87));
    return {sse, x87};
  }
  bool isDefault() const {
    constexpr uint32_t raisedFlags = 0x3F;
    return (sse & ~raisedFlags) == FloatMode().sse && x87 == FloatMode().x87;
  }
  void apply() const {
    // A flag that we raised would trap in the x87 unit as soon as it is unmasked.
    constexpr uint16_t masks = 0x3F;
    if ((x87 & masks) != masks)
      asm volatile("fnclex");
    asm volatile("ldmxcsr %0\n\tfldcw %1" : : "m"(sse), "m"(x87) : "memory");
  }
};
#elif defined(__aarch64__)
struct FloatMode {
  uint64_t control = 0;

  static FloatMode current() {
    FloatMode mode;
    asm volatile("mrs %0, fpcr" : "=r"(mode.control));
    return mode;
  }
  bool isDefault() const { return control == 0; }
  void apply() const { asm volatile("msr fpcr, %0" : : "r"(control) : "memory"); }
};
#else
#error "Oblea does not know this processor's floating-point mode"
#endif

/// Sets the default mode, and gives the one that it replaces.
inline FloatMode enterDefaultFloatMode() {
  FloatMode previous = FloatMode::current();
  if (!previous.isDefault())
    FloatMode().apply();
  return previous;
}

/// Where the embedder calls us: the default mode for the length of a scope.
class OwnFloatMode {
public:
  OwnFloatMode() {
    if (embedders)
      return;
    saved = enterDefaultFloatMode();
    embedders = &saved;
  }
  OwnFloatMode(const OwnFloatMode &) = delete;
  OwnFloatMode &operator=(const OwnFloatMode &) = delete;
  ~OwnFloatMode() {
    if (embedders != &saved)
      return;
    embedders = nullptr;
    if (!saved.isDefault())
      saved.apply();
  }

private:
  friend class EmbeddersFloatMode;
  /// Null while the embedder's code runs.
  static inline constinit thread_local FloatMode *embedders = nullptr;
  FloatMode saved;
};

/// Where we call the embedder back: its mode for the length of a scope. If it chooses another
/// meanwhile, that is the one it finds when our call returns.
class EmbeddersFloatMode {
public:
  EmbeddersFloatMode() : mode(std::exchange(OwnFloatMode::embedders, nullptr)) {
    if (mode && !mode->isDefault())
      mode->apply();
  }
  EmbeddersFloatMode(const EmbeddersFloatMode &) = delete;
  EmbeddersFloatMode &operator=(const EmbeddersFloatMode &) = delete;
  ~EmbeddersFloatMode() {
    if (!mode)
      return;
    *mode = enterDefaultFloatMode();
    OwnFloatMode::embedders = mode;
  }

private:
  FloatMode *mode;
};

} // namespace oblea::rt
