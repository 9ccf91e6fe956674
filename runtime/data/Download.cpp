#include "runtime/data/Download.h"

#include "runtime/data/Messages.h"
#include "runtime/system/Embedding.h"
#include "runtime/system/Error.h"
#include "runtime/system/Passwords.h"

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <curl/curl.h>
#include <dlfcn.h>
#include <memory>
#include <thread>
#include <unistd.h>

namespace oblea::rt::data {
namespace {

struct Curl {
  decltype(&curl_global_init) start = nullptr;
  decltype(&curl_easy_init) create = nullptr;
  decltype(&curl_easy_setopt) set = nullptr;
  decltype(&curl_easy_perform) perform = nullptr;
  decltype(&curl_easy_getinfo) get = nullptr;
  decltype(&curl_easy_cleanup) destroy = nullptr;
  decltype(&curl_easy_strerror) describe = nullptr;
  /// Why it cannot be used, if so.
  std::string problem;
};

Curl loadCurl() {
  Curl curl;
  void *library = dlopen("libcurl.so.4", RTLD_NOW | RTLD_LOCAL);
  auto find = [&]<typename Function>(Function &function, const char *name) {
    function = reinterpret_cast<Function>(dlsym(library, name));
    return function != nullptr;
  };
  if (!library || !find(curl.start, "curl_global_init") || !find(curl.create, "curl_easy_init") ||
      !find(curl.set, "curl_easy_setopt") || !find(curl.perform, "curl_easy_perform") ||
      !find(curl.get, "curl_easy_getinfo") || !find(curl.destroy, "curl_easy_cleanup") ||
      !find(curl.describe, "curl_easy_strerror"))
    curl.problem = std::string(dlerror()) + "; install libcurl (libcurl4 on Debian)";
  else if (CURLcode status = curl.start(CURL_GLOBAL_DEFAULT))
    curl.problem = curl.describe(status);
  return curl;
}

const char *setting(const char *name) {
  const char *value = std::getenv(name);
  return value && *value ? value : nullptr;
}

std::optional<long> patienceInSeconds() {
  constexpr long usual = 30;
  constexpr long most = 86400;
  const char *text = setting("OBLEA_DOWNLOAD_TIMEOUT");
  if (!text)
    return usual;
  char *end = nullptr;
  long seconds = std::strtol(text, &end, 10);
  if (*end || seconds < 1 || seconds > most)
    return refuse("OBLEA_DOWNLOAD_TIMEOUT: expected 1 to " + std::to_string(most) +
                  " seconds, found " + quote(text));
  return seconds;
}

/// One line on the terminal, which is erased at the end.
class ProgressLine {
public:
  explicit ProgressLine(std::string url) {
    // Short enough that the line does not wrap.
    constexpr size_t longestName = 32;
    url = url.substr(0, url.find_first_of("?#"));
    name = quote(url.substr(url.rfind('/') + 1, longestName));
  }
  ~ProgressLine() {
    if (shown)
      std::fputs("\r\x1b[K", stderr);
  }

  void show(int64_t done, int64_t total) {
    auto now = std::chrono::steady_clock::now();
    if (!onTerminal || (shown && done != total && now - *shown < std::chrono::milliseconds(100)))
      return;
    shown = now;
    constexpr double megabyte = 1e6;
    std::fprintf(stderr, "\rdownloading %s: %.1f", name.c_str(), done / megabyte);
    if (total > 0)
      std::fprintf(stderr, " of %.1f MB (%.0f%%)\x1b[K", total / megabyte, 100.0 * done / total);
    else
      std::fputs(" MB\x1b[K", stderr);
  }

private:
  std::string name;
  bool onTerminal = !isEmbedded && isatty(STDERR_FILENO);
  std::optional<std::chrono::steady_clock::time_point> shown;
};

struct Transfer {
  const Curl &curl;
  CURL *handle;
  const std::function<bool(std::string_view)> &receive;
  ProgressLine progress;
  /// A callback has failed, and its error is pending.
  bool stopped = false;

  long httpStatus() const {
    long status = 0;
    curl.get(handle, CURLINFO_RESPONSE_CODE, &status);
    return status;
  }

  curl_off_t info(CURLINFO which) const {
    curl_off_t value = 0;
    curl.get(handle, which, &value);
    return value;
  }
};

constexpr long httpOk = 200;

size_t onBytes(char *bytes, size_t, size_t count, void *context) {
  auto &transfer = *static_cast<Transfer *>(context);
  if (transfer.httpStatus() != httpOk)
    return 0;
  transfer.stopped = !transfer.receive({bytes, count});
  return transfer.stopped ? 0 : count;
}

int onProgress(void *context, curl_off_t total, curl_off_t done, curl_off_t, curl_off_t) {
  auto &transfer = *static_cast<Transfer *>(context);
  transfer.progress.show(done, total);
  transfer.stopped = transfer.stopped || !checkInterrupt();
  return transfer.stopped;
}

/// False if this libcurl refuses an option, since each one matters.
bool configure(Transfer &transfer, const std::string &url, long patience, char *detail) {
  auto set = [&](CURLoption option, auto value) {
    return transfer.curl.set(transfer.handle, option, value) == CURLE_OK;
  };
  // The curl program reads these variables, but the library does not.
  const char *bundle = setting("CURL_CA_BUNDLE");
  const char *file = bundle ? bundle : setting("SSL_CERT_FILE");
  const char *folder = bundle ? nullptr : setting("SSL_CERT_DIR");
  return set(CURLOPT_ERRORBUFFER, detail) && set(CURLOPT_URL, url.c_str()) &&
         set(CURLOPT_PROTOCOLS_STR, "https") && set(CURLOPT_REDIR_PROTOCOLS_STR, "https") &&
         set(CURLOPT_FOLLOWLOCATION, 1L) && set(CURLOPT_MAXREDIRS, 10L) &&
         set(CURLOPT_USERAGENT, "oblea") && set(CURLOPT_NOSIGNAL, 1L) &&
         set(CURLOPT_CONNECTTIMEOUT, patience) && set(CURLOPT_LOW_SPEED_TIME, patience) &&
         set(CURLOPT_LOW_SPEED_LIMIT, 100L) && (!file || set(CURLOPT_CAINFO, file)) &&
         (!folder || set(CURLOPT_CAPATH, folder)) && set(CURLOPT_WRITEFUNCTION, onBytes) &&
         set(CURLOPT_WRITEDATA, &transfer) && set(CURLOPT_XFERINFOFUNCTION, onProgress) &&
         set(CURLOPT_XFERINFODATA, &transfer) && set(CURLOPT_NOPROGRESS, 0L);
}

bool isRefusal(const Transfer &transfer, CURLcode outcome) {
  return (outcome == CURLE_OK || outcome == CURLE_WRITE_ERROR) && transfer.httpStatus() != httpOk;
}

/// Whether the failure is a busy server or a broken connection, which another attempt may escape.
bool mayPass(const Transfer &transfer, CURLcode outcome) {
  constexpr long statuses[] = {408, 429, 500, 502, 503, 504};
  constexpr CURLcode outcomes[] = {
      CURLE_COULDNT_CONNECT, CURLE_SSL_CONNECT_ERROR, CURLE_OPERATION_TIMEDOUT, CURLE_SEND_ERROR,
      CURLE_RECV_ERROR,      CURLE_GOT_NOTHING,       CURLE_PARTIAL_FILE,       CURLE_HTTP2,
      CURLE_HTTP2_STREAM};
  return isRefusal(transfer, outcome) ? std::ranges::count(statuses, transfer.httpStatus()) > 0
                                      : std::ranges::count(outcomes, outcome) > 0;
}

std::string describeFailure(const Transfer &transfer, CURLcode outcome, std::string_view detail) {
  if (outcome == CURLE_UNSUPPORTED_PROTOCOL && transfer.httpStatus() != 0)
    return "it redirects to a URL that is not https://";
  if (isRefusal(transfer, outcome))
    return "expected HTTP status 200, found " + std::to_string(transfer.httpStatus());
  // libcurl repeats a proxy's address as it was given, password included.
  bool isSafe = !detail.empty() && detail.find('@') == std::string_view::npos;
  return std::string(isSafe ? detail : transfer.curl.describe(outcome));
}

/// Fails only if interrupted.
bool pauseFor(std::chrono::milliseconds time) {
  constexpr std::chrono::milliseconds betweenInterrupts(20);
  for (; time.count() > 0; time -= betweenInterrupts) {
    if (!checkInterrupt())
      return false;
    std::this_thread::sleep_for(betweenInterrupts);
  }
  return true;
}

} // namespace

bool download(const std::string &url, const Receiver &receiver) {
  constexpr int mostAttempts = 4;
  auto failBecause = [&](const std::string &reason) {
    return fail(ErrorCode::Data, "cannot download " + quote(url) + ": " + reason);
  };
  std::optional<long> patience = patienceInSeconds();
  if (!patience)
    return false;
  static const Curl curl = loadCurl();
  if (!curl.problem.empty())
    return failBecause(curl.problem);
  char detail[CURL_ERROR_SIZE] = "";
  Transfer transfer{curl, curl.create(), receiver.add, ProgressLine(hidePasswords(url))};
  std::unique_ptr<CURL, decltype(curl.destroy)> closer(transfer.handle, curl.destroy);
  if (!transfer.handle || !configure(transfer, url, *patience, detail))
    return failBecause("libcurl refused its options; version 7.85 or later with TLS is needed");

  std::chrono::milliseconds pause(500);
  std::optional<curl_off_t> rejectedSize;
  for (int attempt = 1;; ++attempt, pause *= 2) {
    if (!receiver.start())
      return false;
    CURLcode outcome = curl.perform(transfer.handle);
    if (transfer.stopped)
      return false;
    if (outcome == CURLE_OK && transfer.httpStatus() == httpOk) {
      if (receiver.check())
        return true;
      // A body of no declared length looks whole even if it was cut, but is hardly cut twice alike.
      curl_off_t size = transfer.info(CURLINFO_SIZE_DOWNLOAD_T);
      if (transfer.info(CURLINFO_CONTENT_LENGTH_DOWNLOAD_T) >= 0 || rejectedSize == size ||
          attempt == mostAttempts)
        return false;
      rejectedSize = size;
    } else if (!mayPass(transfer, outcome) || attempt == mostAttempts) {
      return failBecause(describeFailure(transfer, outcome, detail) +
                         (attempt > 1 ? " (tried " + std::to_string(attempt) + " times)" : ""));
    }
    std::chrono::seconds asked(
        std::min<curl_off_t>(transfer.info(CURLINFO_RETRY_AFTER), *patience));
    if (!pauseFor(std::max<std::chrono::milliseconds>(pause, asked)))
      return false;
  }
}

} // namespace oblea::rt::data
