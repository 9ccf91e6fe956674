// Reading files, and what the messages about them share. Everything fails through `rt::fail`.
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

/// Fails with `ErrorCode::Data`, in a function that returns an optional.
std::nullopt_t refuse(std::string message);

/// In quotes, and safe to show on a terminal: control bytes are escaped, and long text is cut.
std::string quote(std::string_view text);

/// Where the text stops being UTF-8; its size if it never does.
size_t validUtf8Length(std::string_view text);

} // namespace oblea::rt::data
