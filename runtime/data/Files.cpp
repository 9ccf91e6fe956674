#include "runtime/data/Files.h"

#include "runtime/Error.h"

#include <cerrno>
#include <cstring>
#include <fcntl.h>
#include <filesystem>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

namespace oblea::rt::data {
namespace {

/// The bytes of the code point that `text` starts with, or 0 if that is not well-formed.
size_t codePointLength(std::string_view text) {
  auto lead = static_cast<unsigned char>(text[0]);
  if (lead < 0x80)
    return 1;
  size_t length = lead < 0xC0 ? 0 : lead < 0xE0 ? 2 : lead < 0xF0 ? 3 : lead < 0xF8 ? 4 : 0;
  if (length == 0 || length > text.size())
    return 0;
  uint32_t point = lead & (0x7F >> length);
  for (char byte : text.substr(1, length - 1)) {
    if ((byte & 0xC0) != 0x80)
      return 0;
    point = point << 6 | (byte & 0x3F);
  }
  constexpr uint32_t smallest[] = {0, 0, 0x80, 0x800, 0x10000};
  bool surrogate = point >= 0xD800 && point <= 0xDFFF;
  return point >= smallest[length] && point <= 0x10FFFF && !surrogate ? length : 0;
}

} // namespace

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
  constexpr int64_t betweenInterrupts = 64 << 20;
  std::optional<Bytes> bytes = Bytes::allocate(count);
  for (int64_t done = 0; bytes && done < count;) {
    if (!checkInterrupt())
      return std::nullopt;
    ssize_t got = pread(descriptor, bytes->data() + done, std::min(count - done, betweenInterrupts),
                        offset + done);
    if (got == 0 || (got < 0 && errno != EINTR)) {
      failReading(got == 0 ? "it shrank while it was being read" : std::strerror(errno));
      return std::nullopt;
    }
    done += std::max<ssize_t>(got, 0);
  }
  return bytes;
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

std::nullopt_t refuse(std::string message) {
  fail(ErrorCode::Data, std::move(message));
  return std::nullopt;
}

std::string quote(std::string_view text) {
  constexpr size_t longest = 400;
  constexpr std::string_view digits = "0123456789abcdef";
  std::string shown = "'";
  while (!text.empty() && shown.size() < longest) {
    size_t length = codePointLength(text);
    auto lead = static_cast<unsigned char>(text[0]);
    bool control = lead < 0x20 || lead == 0x7F ||
                   (length == 2 && lead == 0xC2 && static_cast<unsigned char>(text[1]) < 0xA0);
    if (length == 0 || control) {
      shown += {'\\', 'x', digits[lead >> 4], digits[lead & 15]};
      length = 1;
    } else {
      shown += text.substr(0, length);
    }
    text.remove_prefix(length);
  }
  return shown + (text.empty() ? "'" : "...'");
}

size_t validUtf8Length(std::string_view text) {
  size_t at = 0;
  while (size_t length = at < text.size() ? codePointLength(text.substr(at)) : 0)
    at += length;
  return at;
}

} // namespace oblea::rt::data
