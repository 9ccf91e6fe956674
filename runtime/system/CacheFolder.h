// Where Oblea keeps what it can fetch or compute again.
#pragma once

#include <cstdlib>
#include <string>

namespace oblea::rt {

/// `$OBLEA_CACHE_DIR`, else `$XDG_CACHE_HOME/oblea`, else `~/.cache/oblea`; empty if none of the
/// variables is set. The folder may not exist yet. Each user of it keeps to a subfolder.
inline std::string cacheFolder() {
  if (const char *own = std::getenv("OBLEA_CACHE_DIR"); own && *own)
    return own;
  // The XDG specification says to ignore a relative path.
  if (const char *shared = std::getenv("XDG_CACHE_HOME"); shared && *shared == '/')
    return std::string(shared) + "/oblea";
  const char *home = std::getenv("HOME");
  return home && *home ? std::string(home) + "/.cache/oblea" : "";
}

/// Empty if `cacheFolder` is.
inline std::string downloadsFolder() {
  std::string cache = cacheFolder();
  return cache.empty() ? cache : cache + "/downloads";
}

} // namespace oblea::rt
