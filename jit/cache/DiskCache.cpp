#include "jit/cache/DiskCache.h"

#include "jit/cache/CacheFiles.h"
#include "runtime/system/CacheFolder.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/BLAKE3.h"

#include <link.h>

namespace oblea {
namespace {

using llvm::StringRef;

constexpr uint64_t defaultLimit = uint64_t{128} << 20;
using Digest = llvm::BLAKE3Result<>;

Digest digestOf(llvm::ArrayRef<StringRef> parts) {
  llvm::BLAKE3 hash;
  for (StringRef part : parts) {
    hash.update(std::to_string(part.size()) + ":");
    hash.update(part);
  }
  return hash.final();
}

/// An entry is this checksum, then the code. The name is in it, so that another entry's bytes fail.
std::string checksumOf(StringRef name, StringRef code) {
  return llvm::toStringRef(digestOf({name, code})).str();
}

std::string findBuildId(StringRef notes, uint64_t alignment) {
  while (notes.size() >= sizeof(ElfW(Nhdr))) {
    const auto &note = *reinterpret_cast<const ElfW(Nhdr) *>(notes.data());
    uint64_t start = llvm::alignTo(sizeof(note) + note.n_namesz, alignment);
    if (note.n_type == NT_GNU_BUILD_ID &&
        notes.substr(sizeof(note), note.n_namesz) == StringRef("GNU", sizeof("GNU")))
      return llvm::toHex(notes.substr(start, note.n_descsz), true);
    notes = notes.substr(llvm::alignTo(start + note.n_descsz, alignment));
  }
  return "";
}

/// Stops `dl_iterate_phdr` at the object that holds this very function.
int readOwnBuildId(dl_phdr_info *object, size_t, void *result) {
  llvm::ArrayRef segments(object->dlpi_phdr, object->dlpi_phnum);
  uintptr_t here = reinterpret_cast<uintptr_t>(readOwnBuildId) - object->dlpi_addr;
  if (llvm::none_of(segments, [&](const auto &segment) {
        return segment.p_type == PT_LOAD && here - segment.p_vaddr < segment.p_memsz;
      }))
    return 0;
  auto &id = *static_cast<std::string *>(result);
  for (const auto &segment : segments)
    if (segment.p_type == PT_NOTE && id.empty())
      id = findBuildId(
          {reinterpret_cast<const char *>(object->dlpi_addr + segment.p_vaddr), segment.p_memsz},
          segment.p_align == 8 ? 8 : 4);
  return 1;
}

} // namespace

std::optional<uint64_t> parseCacheSize(StringRef text) {
  uint64_t count = 0;
  text = text.trim();
  if (text.consumeInteger(10, count))
    return std::nullopt;
  text = text.ltrim();
  size_t unit = text.empty() ? text.npos : StringRef("kmgt").find_insensitive(text.front());
  size_t shift = unit == text.npos ? 0 : 10 * (unit + 1);
  text = text.drop_front(shift != 0);
  if (!(text.empty() || text.equals_insensitive("b") || (shift && text.equals_insensitive("ib"))) ||
      count > UINT64_MAX >> shift)
    return std::nullopt;
  return count << shift;
}

StringRef buildId() {
  // Never destroyed, since other threads may compile while the process exits.
  static const std::string *id = [] {
    auto *found = new std::string;
    dl_iterate_phdr(readOwnBuildId, found);
    return found;
  }();
  return *id;
}

DiskCache::DiskCache()
    : path(rt::cacheFolder()),
      mostBytes(parseCacheSize(std::getenv("OBLEA_CACHE_SIZE")).value_or(defaultLimit)) {
  if (!path.empty())
    path += "/code";
}

std::string DiskCache::nameOf(llvm::ArrayRef<StringRef> inputs) {
  llvm::SmallVector<StringRef, 8> parts = {buildId()};
  llvm::append_range(parts, inputs);
  return llvm::toHex(digestOf(parts), true);
}

std::unique_ptr<llvm::MemoryBuffer> DiskCache::load(const std::string &name) const {
  auto entry = isOn() ? CacheFiles(path).read(name, mostBytes) : nullptr;
  if (!entry)
    return nullptr;
  StringRef code = entry->getBuffer().substr(sizeof(Digest));
  if (!entry->getBuffer().starts_with(checksumOf(name, code)))
    return nullptr;
  return llvm::MemoryBuffer::getMemBufferCopy(code);
}

void DiskCache::store(const std::string &name, StringRef code) const {
  if (isOn())
    CacheFiles(path, CacheFiles::MakeMissing)
        .write(name, checksumOf(name, code) + code.str(), mostBytes);
}

} // namespace oblea
