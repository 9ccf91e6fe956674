// Compiled code that outlives the process. It only ever saves time: whatever goes wrong is a miss.
#pragma once

#include "llvm/ADT/ArrayRef.h"
#include "llvm/Support/MemoryBuffer.h"

#include <optional>
#include <string>

namespace oblea {

/// Bytes from text such as `0`, `512K`, `64 MiB` or `1g`.
std::optional<uint64_t> parseCacheSize(llvm::StringRef text);

/// The linker's hash of the executable or shared library that holds the compiler, in hex. Empty if
/// it was linked without one.
llvm::StringRef buildId();

class DiskCache {
public:
  /// Reads the environment, and touches no file. A size that does not parse counts as unset.
  DiskCache();

  /// Empty if the environment names none.
  const std::string &folder() const { return path; }
  uint64_t limit() const { return mostBytes; }
  bool isOn() const { return mostBytes && !path.empty() && !buildId().empty(); }

  /// Names the code that this build makes from `inputs`, which must be all that it depends on.
  static std::string nameOf(llvm::ArrayRef<llvm::StringRef> inputs);
  /// Null unless exactly what was stored under this name is there.
  std::unique_ptr<llvm::MemoryBuffer> load(const std::string &name) const;
  void store(const std::string &name, llvm::StringRef code) const;

private:
  std::string path;
  uint64_t mostBytes;
};

} // namespace oblea
