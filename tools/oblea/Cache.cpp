// `oblea cache info` and `oblea cache clear`.
#include "jit/cache/CacheFiles.h"
#include "jit/cache/DiskCache.h"
#include "runtime/system/CacheFolder.h"
#include "tools/oblea/Commands.h"
#include "tools/oblea/Report.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/Path.h"

#include <unistd.h>

namespace oblea::driver {
namespace {

std::string spellSize(uint64_t bytes) {
  if (bytes < 1024)
    return std::to_string(bytes) + " bytes";
  int unit = std::min<int>(llvm::Log2_64(bytes) / 10, 4);
  return llvm::formatv("{0:f1} {1}iB", std::ldexp(static_cast<double>(bytes), -10 * unit),
                       "KMGT"[unit - 1]);
}

std::string summarize(const CacheFiles &folder) {
  uint64_t count = 0;
  uint64_t bytes = 0;
  for (const CacheFiles::File &file : folder.list()) {
    count += !file.isTemporary;
    bytes += file.bytes;
  }
  return std::to_string(count) + (count == 1 ? " entry, " : " entries, ") + spellSize(bytes);
}

std::string describeState(const DiskCache &cache, const CacheFiles &code) {
  if (cache.limit() == 0)
    return "off: OBLEA_CACHE_SIZE is 0";
  if (buildId().empty())
    return "off: oblea was linked without a build ID";
  if (code.error() && code.error() != std::errc::no_such_file_or_directory)
    return "off: cannot open " + cache.folder() + ": " + code.error().message();
  if (std::string reason = code.distrust(); !code.error() && !reason.empty())
    return "off: " + cache.folder() + " is not trusted, since " + reason;
  StringRef nearest = cache.folder();
  while (!nearest.empty() && !llvm::sys::fs::exists(nearest))
    nearest = llvm::sys::path::parent_path(nearest);
  std::string existing = nearest.empty() ? "." : nearest.str();
  return access(existing.c_str(), W_OK) == 0 ? "on" : "read-only: cannot write to " + existing;
}

bool clear(const std::string &path, StringRef what) {
  CacheFiles folder(path);
  std::string summary = summarize(folder);
  if (std::error_code error = folder.clear()) {
    llvm::errs() << "oblea: error: cannot clear " << path << ": " << error.message() << '\n';
    return false;
  }
  standardOutput() << "removed " << what << ": " << summary << '\n';
  return true;
}

} // namespace

int cacheCommand(const Invocation &invocation) {
  DiskCache cache;
  llvm::raw_ostream &out = standardOutput();
  bool succeeded = true;
  if (cache.folder().empty()) {
    out << "there is no cache; set OBLEA_CACHE_DIR or HOME to have one\n";
  } else if (invocation.command == Command::CacheInfo) {
    CacheFiles code(cache.folder());
    out << "folder:    " << rt::cacheFolder() << '\n'
        << "state:     " << describeState(cache, code) << '\n'
        << "code:      " << summarize(code) << '\n'
        << "limit:     " << spellSize(cache.limit()) << '\n'
        << "downloads: " << summarize(CacheFiles(rt::downloadsFolder())) << '\n'
        << "build:     " << buildId() << '\n';
  } else {
    succeeded = clear(cache.folder(), "code");
    if (invocation.downloads)
      succeeded &= clear(rt::downloadsFolder(), "downloads");
  }
  out.flush();
  return succeeded ? exitSuccess : exitRunTimeError;
}

} // namespace oblea::driver
