#include "runtime/data/Files.h"

#include "runtime/data/Messages.h"
#include "runtime/system/Error.h"

#include <cerrno>
#include <cstring>
#include <fcntl.h>
#include <filesystem>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

namespace oblea::rt::data {

InputFile::~InputFile() {
  if (descriptor >= 0)
    close(descriptor);
}

bool InputFile::open(const std::string &path, const std::string &shownName, Pipes pipes) {
  name = shownName;
  if (!checkPath(path))
    return false;
  // Opening a pipe would otherwise wait for its writer, deaf to interrupts.
  descriptor = ::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
  struct stat status{};
  if (descriptor < 0 || fstat(descriptor, &status) != 0)
    return failReading(std::strerror(errno));
  if (S_ISFIFO(status.st_mode) && pipes == AcceptPipes)
    return true;
  if (!S_ISREG(status.st_mode))
    return failReading(std::string("expected a file, found a ") +
                       (S_ISDIR(status.st_mode)    ? "folder"
                        : S_ISFIFO(status.st_mode) ? "pipe"
                                                   : "device"));
  length = status.st_size;
  return true;
}

std::optional<Bytes> InputFile::readAll() {
  // The files of /proc claim to be empty.
  return length > 0 ? read(0, *length) : drainPipe();
}

std::optional<Bytes> InputFile::read(int64_t offset, int64_t count) {
  std::optional<Bytes> bytes = Bytes::allocate(count);
  return bytes && readInto(bytes->data(), offset, count) ? std::move(bytes) : std::nullopt;
}

bool InputFile::readInto(char *target, int64_t offset, int64_t count) {
  constexpr int64_t betweenInterrupts = 64 << 20;
  for (int64_t done = 0; done < count;) {
    if (!checkInterrupt())
      return false;
    ssize_t got =
        pread(descriptor, target + done, std::min(count - done, betweenInterrupts), offset + done);
    if (got == 0 || (got < 0 && errno != EINTR))
      return failReading(got == 0 ? "it shrank while it was being read" : std::strerror(errno));
    done += std::max<ssize_t>(got, 0);
  }
  return true;
}

std::optional<Bytes> InputFile::drainPipe() {
  constexpr int millisecondsBetweenInterrupts = 100;
  std::optional<Bytes> bytes = Bytes::allocate(64 << 10);
  int64_t done = 0;
  while (bytes && checkInterrupt()) {
    if (done == bytes->size()) {
      std::optional<Bytes> larger = Bytes::allocate(2 * done);
      if (larger)
        std::memcpy(larger->data(), bytes->data(), done);
      bytes = std::move(larger);
      continue;
    }
    pollfd waiting{.fd = descriptor, .events = POLLIN};
    if (poll(&waiting, 1, millisecondsBetweenInterrupts) <= 0)
      continue;
    ssize_t got = ::read(descriptor, bytes->data() + done, bytes->size() - done);
    if (got == 0) {
      bytes->truncate(done);
      return bytes;
    }
    if (got < 0 && errno != EINTR && errno != EAGAIN) {
      failReading(std::strerror(errno));
      break;
    }
    done += std::max<ssize_t>(got, 0);
  }
  return std::nullopt;
}

bool InputFile::failReading(const std::string &reason) const {
  return fail(ErrorCode::Data, "cannot read " + quote(name) + ": " + reason);
}

bool checkPath(const std::string &path) {
  if (path.empty())
    return fail(ErrorCode::Data, "expected a path, found an empty string");
  return path.find('\0') == std::string::npos ||
         fail(ErrorCode::Data, "the path " + quote(path) + " holds a zero byte");
}

bool makeFolder(const std::string &path) {
  if (!checkPath(path))
    return false;
  std::error_code status;
  std::filesystem::create_directories(path, status);
  return !status ||
         fail(ErrorCode::Data, "cannot make the folder " + quote(path) + ": " + status.message());
}

} // namespace oblea::rt::data
