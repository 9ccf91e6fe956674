// The files of the cache on disk. Any number of threads and processes may use them at once, and be
// killed at any point. Nothing here waits for a lock, prints or fails through `rt::fail`.
#pragma once

#include "llvm/ADT/StringRef.h"
#include "llvm/Support/MemoryBuffer.h"

#include <string>
#include <utility>
#include <vector>

namespace oblea {

class Descriptor {
public:
  explicit Descriptor(int number) : number(number) {}
  Descriptor(const Descriptor &) = delete;
  Descriptor &operator=(const Descriptor &) = delete;
  ~Descriptor();

  explicit operator bool() const { return number >= 0; }
  int operator*() const { return number; }

private:
  int number;
};

/// A folder of files that are named by 64 hex digits. Files with other names are not ours, and are
/// neither listed nor removed.
class CacheFiles {
public:
  enum Missing : bool { LeaveMissing, MakeMissing };
  /// All that follows happens in the folder opened here, whatever `path` names by then.
  explicit CacheFiles(const std::string &path, Missing missing = LeaveMissing);

  struct File {
    std::string name;
    /// In whole blocks, as a disk stores it.
    uint64_t bytes = 0;
    /// Seconds and nanoseconds.
    std::pair<int64_t, int64_t> lastUse;
    /// Still being written, or left by a writer that was killed.
    bool isTemporary = false;
  };

  /// Why the folder could not be opened, if that is so.
  std::error_code error() const { return openError; }
  /// Why code from this folder must not run. Empty if it may.
  std::string distrust() const;
  std::vector<File> list() const;

  /// Null unless the file is trusted and has at most `limit` bytes. Counts as a use.
  std::unique_ptr<llvm::MemoryBuffer> read(const std::string &name, uint64_t limit) const;
  /// Puts a whole file in place, or nothing, and then keeps the folder within `limit` bytes.
  void write(const std::string &name, llvm::StringRef contents, uint64_t limit) const;
  /// Removes every file that it can, and gives the first error.
  std::error_code clear() const;

private:
  bool replace(const std::string &name, llvm::StringRef contents) const;
  void account(uint64_t bytes, uint64_t limit) const;
  /// Gives the bytes that are left.
  uint64_t trim(uint64_t limit) const;

  std::error_code openError;
  Descriptor folder;
};

} // namespace oblea
