// NumPy's `.npz`: a zip archive of `.npy` files. Everything fails through `rt::fail`.
#pragma once

#include "runtime/data/Bytes.h"

#include <string>
#include <vector>

namespace oblea::rt::data {

inline bool isZip(std::string_view start) {
  return start.starts_with("PK\x03\x04") || start.starts_with("PK\x05\x06");
}

class NpzFile {
public:
  struct Member {
    /// Without `.npy`.
    std::string name;
    uint64_t directoryPlace;
    uint64_t number;
    int64_t size;
  };

  NpzFile() = default;
  NpzFile(const NpzFile &) = delete;
  NpzFile &operator=(const NpzFile &) = delete;
  ~NpzFile();

  bool open(const std::string &path, int64_t fileSize);
  const std::vector<Member> &members() const { return arrays; }
  std::optional<Bytes> read(const Member &member) const;

private:
  void *archive = nullptr;
  int64_t sizeLimit = 0;
  std::vector<Member> arrays;
};

} // namespace oblea::rt::data
