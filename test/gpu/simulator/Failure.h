#pragma once

#include <cstdint>
#include <string>

namespace oblea::sim {

/// CUresult.
enum class Result : int {
#define RESULT(name, value, spelling, description) name = (value),
#include "test/gpu/simulator/Results.def"
};

/// Thrown from anywhere, and caught where a driver function returns.
struct Failure {
  Result result;
  /// For standard error. It is empty for what a correct program can meet, such as a full device.
  std::string message;
};

inline void require(bool holds, const char *message, Result result = Result::InvalidValue) {
  if (!holds)
    throw Failure{result, message};
}

inline std::string hex(uint64_t value) {
  std::string digits;
  do
    digits.insert(digits.begin(), "0123456789abcdef"[value % 16]);
  while (value /= 16);
  return "0x" + digits;
}

} // namespace oblea::sim
