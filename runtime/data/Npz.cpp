#include "runtime/data/Npz.h"

#include "runtime/data/Gzip.h"
#include "runtime/data/Messages.h"
#include "runtime/system/Error.h"

#include <minizip/unzip.h>
#include <set>

namespace oblea::rt::data {

NpzFile::~NpzFile() {
  if (archive)
    unzClose(archive);
}

bool NpzFile::open(const std::string &path, int64_t fileSize) {
  auto failDamaged = [] {
    return fail(ErrorCode::Data, "the zip archive is damaged or cut short");
  };
  // An empty archive is its last record alone, which minizip does not open.
  constexpr int64_t lastRecord = 22;
  if (fileSize == lastRecord)
    return true;
  sizeLimit = unpackedLimit(fileSize);
  archive = unzOpen64(path.c_str());
  unz_global_info64 whole{};
  if (!archive || unzGetGlobalInfo64(archive, &whole) != UNZ_OK)
    return failDamaged();
  std::set<std::string> names;
  std::vector<char> text(1 << 16);
  for (uint64_t number = 0; number < whole.number_entry; ++number) {
    unz_file_info64 info{};
    unz64_file_pos place{};
    if ((number == 0 ? unzGoToFirstFile(archive) : unzGoToNextFile(archive)) != UNZ_OK ||
        unzGetCurrentFileInfo64(archive, &info, text.data(), text.size(), nullptr, 0, nullptr, 0) !=
            UNZ_OK ||
        unzGetFilePos64(archive, &place) != UNZ_OK || info.uncompressed_size > INT64_MAX)
      return failDamaged();
    std::string name(text.data(), info.size_filename);
    if (!name.ends_with(".npy"))
      continue;
    name.resize(name.size() - 4);
    if (!names.insert(name).second)
      return fail(ErrorCode::Data, "the archive has the array " + quote(name) + " twice");
    arrays.push_back({name, place.pos_in_zip_directory, place.num_of_file,
                      static_cast<int64_t>(info.uncompressed_size)});
  }
  return !arrays.empty() ||
         fail(ErrorCode::Data, "expected a safetensors or .npz file, found a zip archive without "
                               "arrays, such as torch.save writes");
}

std::optional<Bytes> NpzFile::read(const Member &member) const {
  constexpr int64_t betweenInterrupts = 16 << 20;
  if (member.size > sizeLimit)
    return refuse("it unpacks to more than " + std::to_string(sizeLimit) +
                  " bytes, the limit for an archive of its size; if that is intended, save it "
                  "without compression");
  unz64_file_pos place{member.directoryPlace, member.number};
  if (unzGoToFilePos64(archive, &place) != UNZ_OK || unzOpenCurrentFile(archive) != UNZ_OK)
    return refuse("it is damaged, or packed in a way that NumPy does not write");
  std::optional<Bytes> bytes = Bytes::allocate(member.size);
  int64_t done = 0;
  for (int got = 1; bytes && got > 0 && done < member.size; done += std::max(got, 0)) {
    if (!checkInterrupt())
      return std::nullopt;
    got = unzReadCurrentFile(archive, bytes->data() + done,
                             std::min(member.size - done, betweenInterrupts));
  }
  bool hasItsChecksum = unzCloseCurrentFile(archive) == UNZ_OK;
  if (bytes && (done < member.size || !hasItsChecksum))
    return refuse("its data in the archive is damaged");
  return bytes;
}

} // namespace oblea::rt::data
