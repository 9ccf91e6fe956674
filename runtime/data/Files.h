// Reading files, and making folders. Everything fails through `rt::fail`.
#pragma once

#include "runtime/data/Bytes.h"

#include <string>

namespace oblea::rt::data {

class InputFile {
public:
  InputFile() = default;
  InputFile(const InputFile &) = delete;
  InputFile &operator=(const InputFile &) = delete;
  ~InputFile();

  enum Pipes : bool { RefusePipes, AcceptPipes };
  /// Messages call the file `name`.
  bool open(const std::string &path, const std::string &name, Pipes pipes);
  /// Unknown for a pipe.
  std::optional<int64_t> size() const { return length; }
  std::optional<Bytes> readAll();
  /// Not for a pipe.
  std::optional<Bytes> read(int64_t offset, int64_t count);
  bool readInto(char *target, int64_t offset, int64_t count);

private:
  std::optional<Bytes> drainPipe();
  bool failReading(const std::string &reason) const;

  std::string name;
  std::optional<int64_t> length;
  int descriptor = -1;
};

/// Refuses what the system would misread: nothing at all, or a zero byte.
bool checkPath(const std::string &path);

/// Also makes the folders above it. One that exists is fine.
bool makeFolder(const std::string &path);

} // namespace oblea::rt::data
