// Writes a file so that its path holds either the old contents or all of the new ones, whatever
// happens to the disk or the process. Everything here fails through `rt::fail`.
#pragma once

#include <string>
#include <string_view>

namespace oblea::rt::data {

/// Dropping one before `commit` leaves nothing behind. A link is followed, and what must not be
/// replaced is written to directly: a device, a pipe, or where the program's output goes.
class AtomicFile {
public:
  AtomicFile() = default;
  AtomicFile(const AtomicFile &) = delete;
  AtomicFile &operator=(const AtomicFile &) = delete;
  ~AtomicFile();

  bool open(const std::string &path);
  /// Small pieces are buffered.
  bool write(std::string_view bytes);
  bool commit();

private:
  bool writeThrough(std::string_view bytes);
  bool failWriting() const;

  /// As the user gave it, and with links followed.
  std::string name, target;
  /// Empty while the new contents have no name.
  std::string temporary;
  std::string buffer;
  int descriptor = -1;
  bool direct = false;
};

bool writeFile(const std::string &path, std::string_view bytes);

} // namespace oblea::rt::data
