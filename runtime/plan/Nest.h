// What the generated code of a native loop is given, in the place of a `Tile`. Its buffers are the
// carried values, which it changes in place, and then the loop's other inputs.
#pragma once

#include <atomic>
#include <cstdint>

namespace oblea::rt {

/// The lowest bit of a tape says that its last records were dropped, and have to be made again.
constexpr int64_t droppedTape = 1;

struct Nest {
  static constexpr int64_t largestRecord = 4096;

  /// The most rounds of the outermost loop to run; and then, how many of those were not needed.
  int64_t rounds;
  /// Whether that loop would go on.
  int64_t again;
  /// A function below has failed, and all loops must end.
  int64_t failed;
  /// These point at the fields of a `TapeMemory`.
  char **top;
  char *const *limit;
  /// What the functions give: a record, or a tape.
  char *answer;
  /// Zeros, which stand in for the record of an empty tape.
  const char *blank;
  const std::atomic<int32_t> *interruptRequested;
  void (*checkInterrupt)(Nest *nest);
  /// Gives some memory to write to, even if it fails.
  void (*allocate)(Nest *nest, int64_t bytes);
  void (*restore)(Nest *nest, char *tape);
  void *owner;
};

} // namespace oblea::rt
