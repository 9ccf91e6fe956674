#include "runtime/data/Download.h"

#include "runtime/Embedding.h"
#include "runtime/Error.h"
#include "runtime/data/Messages.h"

#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <curl/curl.h>
#include <dlfcn.h>
#include <memory>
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
  explicit ProgressLine(std::string_view url) {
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

} // namespace

bool download(const std::string &url, const std::function<bool(std::string_view)> &receive) {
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
  Transfer transfer{curl, curl.create(), receive, ProgressLine(url)};
  std::unique_ptr<CURL, decltype(curl.destroy)> closer(transfer.handle, curl.destroy);
  if (!transfer.handle || !configure(transfer, url, *patience, detail))
    return failBecause("libcurl refused its options; version 7.85 or later with TLS is needed");

  CURLcode outcome = curl.perform(transfer.handle);
  if (transfer.stopped)
    return false;
  if (outcome == CURLE_UNSUPPORTED_PROTOCOL && transfer.httpStatus() != 0)
    return failBecause("it redirects to a URL that is not https://");
  if ((outcome == CURLE_OK || outcome == CURLE_WRITE_ERROR) && transfer.httpStatus() != httpOk)
    return failBecause("expected HTTP status 200, found " + std::to_string(transfer.httpStatus()));
  return outcome == CURLE_OK || failBecause(*detail ? detail : curl.describe(outcome));
}

} // namespace oblea::rt::data
