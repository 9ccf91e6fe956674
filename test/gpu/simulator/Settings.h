#pragma once

#include "test/gpu/simulator/Failure.h"

namespace oblea::sim {

/// The OBLEA_SIM_* variables, which docs/gpu-backend.md describes.
constexpr uint64_t mostDevices = 8;

struct Settings {
  uint64_t seed = 1;
  uint64_t devices = 1;
  uint64_t memory = uint64_t{8} << 30;
  uint64_t capability = 90;
  uint64_t processors = 4;
  uint64_t stepsPerBlock = 2'000'000'000;
  bool strict = true;
  std::string log;

  /// A function's name without its version, or `*` for any.
  std::string failingFunction;
  /// Counted from 1. With 0, every call fails.
  uint64_t failingCall = 0;
  Result failure = Result::Unknown;

  static Settings fromEnvironment();
};

} // namespace oblea::sim
