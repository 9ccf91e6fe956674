#include "jit/cache/CacheFiles.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/Errno.h"
#include "llvm/Support/FileSystem.h"

#include <atomic>
#include <dirent.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

namespace oblea {
namespace {

using llvm::StringRef;

constexpr uint64_t blockBytes = 4096;
constexpr size_t hashDigits = 64;
constexpr const char *temporaryMark = ".part-";
/// A writer takes microseconds, and loses only its entry if its temporary is taken away.
constexpr int64_t staleSeconds = 600;
/// This file's length is the number of blocks in the folder. Appending is atomic, so writers keep
/// the total without a lock or a scan. Where it is off, the next trim sets it right.
constexpr const char *tallyName = "tally";
/// Opening a named pipe must not hang.
constexpr int fileFlags = O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK;

uint64_t wholeBlocks(uint64_t bytes) { return llvm::alignTo(bytes, blockBytes); }

int openFolder(const std::string &path, bool make, std::error_code &error) {
  auto attempt = [&] { return open(path.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC); };
  int folder = attempt();
  if (folder < 0 && errno == ENOENT && make) {
    error = llvm::sys::fs::create_directories(path, true, llvm::sys::fs::owner_all);
    if (error)
      return -1;
    folder = attempt();
  }
  if (folder < 0)
    error = {errno, std::generic_category()};
  return folder;
}

std::string distrustOf(const struct stat &status) {
  if (status.st_uid != geteuid())
    return "it belongs to another user";
  return status.st_mode & (S_IWGRP | S_IWOTH) ? "other users can write to it" : "";
}

uint64_t lengthOf(const Descriptor &file) {
  struct stat status{};
  return fstat(*file, &status) == 0 ? status.st_size : 0;
}

/// A short write means a full disk, so there is no second try.
bool writeAll(const Descriptor &file, StringRef bytes) {
  return std::cmp_equal(llvm::sys::RetryAfterSignal(-1, ::write, *file, bytes.data(), bytes.size()),
                        bytes.size());
}

} // namespace

Descriptor::~Descriptor() {
  if (number >= 0)
    close(number);
}

CacheFiles::CacheFiles(const std::string &path, Missing missing)
    : folder(openFolder(path, missing == MakeMissing, openError)) {}

std::string CacheFiles::distrust() const {
  struct stat status{};
  return folder && fstat(*folder, &status) == 0 ? distrustOf(status) : "it cannot be opened";
}

std::vector<CacheFiles::File> CacheFiles::list() const {
  std::vector<File> files;
  dirent **found = nullptr;
  int count = folder ? scandirat(*folder, ".", &found, nullptr, nullptr) : 0;
  for (int index = 0; index < count; ++index) {
    StringRef name = found[index]->d_name;
    StringRef rest = name.ltrim("0123456789abcdef");
    struct stat status{};
    if (name.size() - rest.size() == hashDigits &&
        (rest.empty() || rest.starts_with(temporaryMark)) &&
        fstatat(*folder, found[index]->d_name, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
        !S_ISDIR(status.st_mode))
      files.push_back({.name = name.str(),
                       .bytes = wholeBlocks(status.st_size),
                       .lastUse = {status.st_mtim.tv_sec, status.st_mtim.tv_nsec},
                       .isTemporary = !rest.empty()});
    std::free(found[index]);
  }
  std::free(static_cast<void *>(found));
  return files;
}

std::unique_ptr<llvm::MemoryBuffer> CacheFiles::read(const std::string &name,
                                                     uint64_t limit) const {
  if (!distrust().empty())
    return nullptr;
  Descriptor file(openat(*folder, name.c_str(), O_RDONLY | fileFlags));
  struct stat status{};
  if (!file || fstat(*file, &status) != 0 || !S_ISREG(status.st_mode) ||
      !distrustOf(status).empty() || std::cmp_greater(status.st_size, limit))
    return nullptr;
  // A copy, since a mapped file could change after it is checked.
  auto contents = llvm::WritableMemoryBuffer::getNewUninitMemBuffer(status.st_size);
  if (!contents || llvm::sys::RetryAfterSignal(-1, ::read, *file, contents->getBufferStart(),
                                               status.st_size) != status.st_size)
    return nullptr;
  futimens(*file, nullptr);
  return contents;
}

void CacheFiles::write(const std::string &name, StringRef contents, uint64_t limit) const {
  // Writing past the process's limit on file sizes raises a signal that ends it.
  rlimit largest{};
  if (getrlimit(RLIMIT_FSIZE, &largest) != 0 || largest.rlim_cur < limit)
    return;
  uint64_t bytes = wholeBlocks(contents.size());
  if (bytes <= limit && distrust().empty() && replace(name, contents))
    account(bytes, limit);
}

// Nothing is synced: what a power cut damages fails its checksum.
bool CacheFiles::replace(const std::string &name, StringRef contents) const {
  static std::atomic<uint64_t> serial = 0;
  // Processes of different containers may share an ID, hence the time.
  std::string temporary =
      name + temporaryMark + std::to_string(getpid()) + "-" + std::to_string(serial++) + "-" +
      std::to_string(std::chrono::steady_clock::now().time_since_epoch().count());
  Descriptor file(
      openat(*folder, temporary.c_str(), O_WRONLY | O_CREAT | O_EXCL | fileFlags, 0600));
  if (!file)
    return false;
  if (writeAll(file, contents) && renameat(*folder, temporary.c_str(), *folder, name.c_str()) == 0)
    return true;
  unlinkat(*folder, temporary.c_str(), 0);
  return false;
}

void CacheFiles::account(uint64_t bytes, uint64_t limit) const {
  Descriptor tally(openat(*folder, tallyName, O_WRONLY | O_CREAT | O_APPEND | fileFlags, 0600));
  bool isKnown =
      tally && lengthOf(tally) > 0 && writeAll(tally, std::string(bytes / blockBytes, '\0'));
  uint64_t before = lengthOf(tally);
  if (isKnown && before <= limit / blockBytes)
    return;
  // One trim at a time is enough, on file systems that have locks.
  if (flock(*tally, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK)
    return;
  uint64_t blocks = trim(limit) / blockBytes;
  blocks += std::max(lengthOf(tally), before) - before;
  std::ignore = ftruncate(*tally, static_cast<off_t>(blocks));
  // Closing would not unlock it if another thread has forked meanwhile.
  flock(*tally, LOCK_UN);
}

uint64_t CacheFiles::trim(uint64_t limit) const {
  std::vector<File> files = list();
  std::ranges::sort(files, {}, &File::lastUse);
  uint64_t total = 0;
  for (const File &file : files)
    total += file.bytes;
  // The spare quarter puts off the next scan.
  uint64_t goal = limit - limit / 4;
  int64_t now = time(nullptr);
  for (const File &file : files) {
    bool goes = file.isTemporary ? file.lastUse.first < now - staleSeconds : total > goal;
    if (goes && (unlinkat(*folder, file.name.c_str(), 0) == 0 || errno == ENOENT))
      total -= file.bytes;
  }
  return total;
}

std::error_code CacheFiles::clear() const {
  if (!folder)
    return openError == std::errc::no_such_file_or_directory ? std::error_code() : openError;
  std::error_code error;
  auto remove = [&](const char *name) {
    if (unlinkat(*folder, name, 0) != 0 && errno != ENOENT && !error)
      error = {errno, std::generic_category()};
  };
  for (const File &file : list())
    remove(file.name.c_str());
  remove(tallyName);
  return error;
}

} // namespace oblea
