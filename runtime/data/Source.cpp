#include "runtime/data/Source.h"

#include "runtime/data/AtomicFile.h"
#include "runtime/data/Download.h"
#include "runtime/data/Files.h"
#include "runtime/data/Gzip.h"
#include "runtime/data/Messages.h"
#include "runtime/data/Sha256.h"
#include "runtime/system/CacheFolder.h"
#include "runtime/system/Embedding.h"
#include "runtime/system/Error.h"
#include "runtime/system/Utf8.h"

#include <cstdio>
#include <fcntl.h>
#include <filesystem>
#include <sys/file.h>
#include <unistd.h>

namespace oblea::rt::data {
namespace {

namespace fs = std::filesystem;

/// Empty for a path.
std::string schemeOf(const std::string &location) {
  size_t end = location.find("://");
  return end != std::string::npos && location.find('/') > end ? lowerCase(location.substr(0, end))
                                                              : "";
}

bool failExpected(const Source &source, const std::string &expected, const std::string &found) {
  fail(ErrorCode::Data, "expected " + expected + ", found " + found);
  return failIn(source.location);
}

bool checkSize(const Source &source, int64_t found) {
  return !source.size || found == *source.size ||
         failExpected(source, std::to_string(*source.size) + " bytes", std::to_string(found));
}

bool checkHash(const Source &source, const std::string &found) {
  std::string expected = lowerCase(*source.sha256);
  return found == expected || failExpected(source, "SHA-256 " + expected, found);
}

std::optional<Bytes> readLocal(const Source &source, const std::string &path) {
  InputFile file;
  if (!file.open(path, source.location,
                 source.sha256 ? InputFile::RefusePipes : InputFile::AcceptPipes) ||
      (file.size() && !checkSize(source, *file.size())))
    return std::nullopt;
  std::optional<Bytes> bytes = file.readAll();
  if (!bytes || !checkSize(source, bytes->size()) ||
      (source.sha256 && !checkHash(source, sha256Of(bytes->view()))))
    return std::nullopt;
  return bytes;
}

/// The real path of a pinned file.
std::optional<std::string> confine(const Source &source) {
  fs::path relative = source.location;
  if (relative.is_absolute() || std::ranges::count(relative, fs::path(".."))) {
    failExpected(source, "a pinned path to be relative to the program's folder, with no '..' part",
                 relative.is_absolute() ? "an absolute path" : "a '..' part");
    return std::nullopt;
  }
  std::error_code status;
  fs::path folder = fs::canonical(source.folder.empty() ? "." : source.folder, status);
  fs::path real = status ? fs::path() : fs::canonical(folder / relative, status);
  if (status)
    return refuse("cannot read " + quote(source.location) + " in the program's folder " +
                  quote(folder.native()) + ": " + status.message());
  if (std::ranges::mismatch(folder, real).in1 == folder.end())
    return real;
  failExpected(source, "a file under the program's folder " + quote(folder.native()),
               "a link to " + quote(real.native()));
  return std::nullopt;
}

/// Makes processes take turns at a cache, so that each file is fetched once. It locks the folder
/// itself, since a lock file would outlive a killed process.
class FolderLock {
public:
  explicit FolderLock(const std::string &folder)
      : descriptor(open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC)) {}
  FolderLock(const FolderLock &) = delete;
  FolderLock &operator=(const FolderLock &) = delete;
  ~FolderLock() {
    if (descriptor >= 0)
      close(descriptor);
  }

  /// Fails only if interrupted. Where locks do not work, a file may be fetched twice, harmlessly.
  bool acquire() const {
    constexpr useconds_t pause = 20'000;
    for (int tries = 0; flock(descriptor, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK;
         ++tries) {
      if (tries == 0 && !isEmbedded && isatty(STDERR_FILENO))
        std::fputs("waiting for the download of another process\n", stderr);
      if (!checkInterrupt())
        return false;
      usleep(pause);
    }
    return true;
  }

private:
  int descriptor;
};

/// The file appears only once it is complete and right.
bool fetchInto(const std::string &path, const Source &source) {
  // A server may never stop. A source must fit in memory, and one of known size is followed only
  // far enough to say, as a rule, how large it is instead.
  constexpr int64_t overrun = 64 << 20;
  int64_t limit = source.size.value_or(sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE));
  std::optional<AtomicFile> file;
  std::optional<Sha256> hash;
  int64_t size = 0;
  auto start = [&] {
    size = 0;
    hash.emplace();
    return file.emplace().open(path);
  };
  auto add = [&](std::string_view piece) {
    size += std::ssize(piece);
    if (size - overrun > limit)
      return failExpected(source,
                          (source.size ? "" : "at most ") + std::to_string(limit) + " bytes",
                          std::to_string(size) + " or more");
    hash->add(piece);
    return file->write(piece);
  };
  auto check = [&] { return checkSize(source, size) && checkHash(source, hash->finish()); };
  return download(source.location, {start, add, check}) && file->commit();
}

std::optional<Bytes> readRemote(const Source &source) {
  std::string folder = downloadsFolder();
  if (folder.empty())
    return refuse("there is no folder for downloads; set OBLEA_CACHE_DIR or HOME");
  std::string path = folder + "/" + lowerCase(*source.sha256);
  // Without the size: a copy with the right hash is good, whatever the caller expects of it.
  auto readCached = [&] { return readLocal({path, source.sha256}, path); };
  auto isAbsentOrDamaged = [](const std::optional<Bytes> &bytes) {
    return !bytes && pendingError().code == ErrorCode::Data;
  };
  std::optional<Bytes> bytes = readCached();
  if (isAbsentOrDamaged(bytes)) {
    if (!makeFolder(folder))
      return refuse(pendingError().message + "; set OBLEA_CACHE_DIR to a place for downloads");
    FolderLock lock(folder);
    if (!lock.acquire())
      return std::nullopt;
    bytes = readCached();
    if (isAbsentOrDamaged(bytes) && fetchInto(path, source))
      bytes = readCached();
  }
  return bytes && checkSize(source, bytes->size()) ? std::move(bytes) : std::nullopt;
}

} // namespace

std::optional<Bytes> readSource(const Source &source) {
  if (!checkPath(source.location))
    return std::nullopt;
  std::string scheme = schemeOf(source.location);
  const std::optional<std::string> &hash = source.sha256;
  if (hash &&
      (hash->size() != 64 || hash->find_first_not_of("0123456789abcdefABCDEF") != hash->npos))
    failExpected(source, "a SHA-256 of 64 hex digits", quote(*hash));
  else if (!scheme.empty() && scheme != "https")
    failExpected(source, "a path or an https:// URL", quote(scheme + "://"));
  else if (!scheme.empty() && !hash)
    failExpected(source, "a URL to be pinned by its SHA-256", "no hash");
  else if (!scheme.empty())
    return readRemote(source);
  else if (std::optional<std::string> path = hash ? confine(source) : source.location)
    return readLocal(source, *path);
  return std::nullopt;
}

std::optional<Bytes> readGunzipped(const Source &source) {
  std::optional<Bytes> stored = readSource(source);
  if (!stored || !isGzip(stored->view()))
    return stored;
  std::optional<Bytes> unpacked = gunzip(stored->view(), unpackedLimit(stored->size()));
  if (!unpacked)
    failIn(source.location);
  return unpacked;
}

std::string &programFolder() {
  thread_local std::string folder;
  return folder;
}

} // namespace oblea::rt::data
