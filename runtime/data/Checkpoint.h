// An object's state in a safetensors file. Everything fails through `rt::fail`.
#pragma once

#include "runtime/Tensor.h"

namespace oblea::rt::data {

bool saveCheckpoint(const std::string &path, Object &root);

/// `partPath` is the dotted path of `root` in what was saved, or empty. Gives the names that were
/// not used. A failure has changed nothing.
std::optional<std::vector<std::string>> loadCheckpoint(const std::string &path, Object &root,
                                                       const std::string &partPath);

std::optional<std::vector<std::string>> checkpointNames(const std::string &path);

/// Fails with null.
Tensor *readCheckpointTensor(const std::string &path, const std::string &name, DType type);

} // namespace oblea::rt::data
