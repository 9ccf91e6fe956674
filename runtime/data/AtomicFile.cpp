#include "runtime/data/AtomicFile.h"

#include "runtime/builtins/Builtins.h"
#include "runtime/data/Files.h"
#include "runtime/data/Messages.h"

#include <cerrno>
#include <chrono>
#include <cstring>
#include <fcntl.h>
#include <filesystem>
#include <sys/stat.h>
#include <unistd.h>

namespace oblea::rt::data {
namespace {

namespace fs = std::filesystem;

constexpr size_t bufferSize = 256 << 10;
/// Before the umask.
constexpr mode_t newFileMode = 0666;

/// Also follows a link whose target does not exist yet, as `open` would.
std::string followLinks(fs::path path) {
  constexpr int mostLinks = 40;
  for (int i = 0; i < mostLinks; ++i) {
    std::error_code notALink;
    fs::path next = fs::read_symlink(path, notALink);
    if (notALink)
      break;
    path = path.parent_path() / next;
  }
  return path;
}

std::string folderOf(const fs::path &path) {
  return path.has_parent_path() ? path.parent_path() : ".";
}

std::string temporaryBeside(const std::string &path) {
  auto now = std::chrono::system_clock::now().time_since_epoch().count();
  return folderOf(path) + "/.oblea-" + std::to_string(gettid()) + "-" + std::to_string(now);
}

std::string linkTo(int descriptor) { return "/proc/self/fd/" + std::to_string(descriptor); }

/// A file without a name leaves nothing behind, even if the process is killed. Gives -1 where the
/// system has no such files, or could not name one later.
int openNameless(const std::string &folder) {
  int descriptor = open(folder.c_str(), O_TMPFILE | O_WRONLY | O_CLOEXEC, newFileMode);
  if (descriptor < 0 || access(linkTo(descriptor).c_str(), F_OK) == 0)
    return descriptor;
  close(descriptor);
  return -1;
}

/// Standard output or error, if it goes to this file, as with `/dev/stdout`; else -1.
int streamInto(const struct stat &file) {
  for (int stream : {STDOUT_FILENO, STDERR_FILENO})
    if (struct stat status{};
        fstat(stream, &status) == 0 && status.st_dev == file.st_dev && status.st_ino == file.st_ino)
      return stream;
  return -1;
}

/// Makes a rename durable. Not every file system can, and the file is in place either way.
void syncFolder(const std::string &folder) {
  if (int descriptor = open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC); descriptor >= 0) {
    fsync(descriptor);
    close(descriptor);
  }
}

} // namespace

AtomicFile::~AtomicFile() {
  if (descriptor >= 0)
    close(descriptor);
  if (!temporary.empty())
    unlink(temporary.c_str());
}

bool AtomicFile::open(const std::string &path) {
  name = path;
  if (!checkPath(path))
    return false;
  struct stat old{};
  bool exists = stat(path.c_str(), &old) == 0;
  if (int stream = exists ? streamInto(old) : -1; stream >= 0) {
    direct = true;
    descriptor = fcntl(stream, F_DUPFD_CLOEXEC, 0);
    return descriptor >= 0 ? flushOutput() : failWriting();
  }
  // A rename would get past the protection of a read-only file.
  if (exists ? access(path.c_str(), W_OK) != 0 : errno != ENOENT)
    return failWriting();
  direct = exists && !S_ISREG(old.st_mode);
  if (direct) {
    descriptor = ::open(path.c_str(), O_WRONLY | O_CLOEXEC | O_NOCTTY);
    return descriptor >= 0 || failWriting();
  }
  target = followLinks(path);
  descriptor = openNameless(folderOf(target));
  if (descriptor < 0) {
    std::string fresh = temporaryBeside(target);
    descriptor = ::open(fresh.c_str(), O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, newFileMode);
    if (descriptor < 0)
      return failWriting();
    temporary = fresh;
  }
  if (exists)
    fchmod(descriptor, old.st_mode & ACCESSPERMS);
  return true;
}

bool AtomicFile::write(std::string_view bytes) {
  if (buffer.size() + bytes.size() > bufferSize) {
    if (!writeThrough(buffer))
      return false;
    buffer.clear();
  }
  if (bytes.size() > bufferSize)
    return writeThrough(bytes);
  buffer += bytes;
  return true;
}

bool AtomicFile::commit() {
  if (!writeThrough(buffer))
    return false;
  if (direct)
    return true;
  if (fsync(descriptor) != 0)
    return failWriting();
  if (temporary.empty()) {
    std::string fresh = temporaryBeside(target);
    if (linkat(AT_FDCWD, linkTo(descriptor).c_str(), AT_FDCWD, fresh.c_str(), AT_SYMLINK_FOLLOW))
      return failWriting();
    temporary = fresh;
  }
  if (rename(temporary.c_str(), target.c_str()) != 0)
    return failWriting();
  temporary.clear();
  syncFolder(folderOf(target));
  return true;
}

bool AtomicFile::writeThrough(std::string_view bytes) {
  constexpr size_t betweenInterrupts = 64 << 20;
  while (!bytes.empty()) {
    if (!checkInterrupt())
      return false;
    ssize_t written = ::write(descriptor, bytes.data(), std::min(bytes.size(), betweenInterrupts));
    if (written < 0 && errno != EINTR)
      return failWriting();
    bytes.remove_prefix(std::max<ssize_t>(written, 0));
  }
  return true;
}

bool AtomicFile::failWriting() const {
  std::string reason = std::strerror(errno);
  return fail(ErrorCode::Data, "cannot write " + quote(name) + ": " + reason);
}

bool writeFile(const std::string &path, std::string_view bytes) {
  AtomicFile file;
  return file.open(path) && file.write(bytes) && file.commit();
}

} // namespace oblea::rt::data
