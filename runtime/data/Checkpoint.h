// An object's state in a safetensors file. Everything fails through `rt::fail`.
#pragma once

#include "runtime/tensor/Tensor.h"

#include <set>

namespace oblea::rt::data {

bool saveCheckpoint(const std::string &path, Object &root);

struct LoadOptions {
  /// The dotted path of the object in what was saved, or empty.
  std::string part;
  /// The caller's word that the file may lack scalars, and that its matrices are laid out as ours
  /// unless they are listed below.
  bool tensorsOnly = false;
  /// The matrices that the file holds with their axes swapped.
  std::set<const Tensor *> transposed;
  /// If not empty, the name in the file of each of `checkpointPaths`. One without is left alone.
  std::vector<std::optional<std::string>> names;
  /// The same for whether the file has its axes swapped.
  std::vector<bool> swaps;
  /// From `beginBlanks`, if the object is new. A failure may then have changed it, so the tensors
  /// need no second copy.
  std::optional<int64_t> blanks;
};

/// Gives the names that were not used. A failure has changed nothing.
std::optional<std::vector<std::string>> loadCheckpoint(const std::string &path, Object &root,
                                                       const LoadOptions &options);

/// Of all that `saveCheckpoint` would store.
std::optional<std::vector<std::string>> checkpointPaths(Object &root);

std::optional<std::vector<std::string>> checkpointNames(const std::string &path);

/// Fails with null.
Tensor *readCheckpointTensor(const std::string &path, const std::string &name, DType type);

} // namespace oblea::rt::data
