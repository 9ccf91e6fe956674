#include "runtime/system/Passwords.h"

#include "runtime/system/Utf8.h"

namespace oblea::rt {
namespace {

constexpr size_t none = std::string_view::npos;

/// How much of what follows `://` is credentials. People paste passwords with `/`, `#` or `@`
/// unescaped, so unless the URL starts with a plain host and port, it is all up to the last `@`.
size_t credentialsSize(std::string_view rest) {
  std::string_view authority = rest.substr(0, rest.find_first_of("/?#"));
  size_t colon = authority.find(':', authority.starts_with('[') ? authority.find(']') : 0);
  bool hasPlainPort =
      colon == none || (colon + 1 < authority.size() &&
                        authority.find_first_not_of("0123456789", colon + 1) == none);
  size_t last = rest.rfind('@');
  return last == none || (hasPlainPort && authority.find('@') == none) ? 0 : last;
}

} // namespace

std::string hidePasswords(std::string_view text) {
  constexpr std::string_view afterScheme = "://";
  std::string shown;
  for (size_t at = text.find(afterScheme); at != none;) {
    shown += text.substr(0, at + afterScheme.size());
    text.remove_prefix(at + afterScheme.size());
    size_t size = credentialsSize(text.substr(0, text.find(afterScheme)));
    shown.append(countCodePoints(text.substr(0, size)), '*');
    text.remove_prefix(size);
    at = text.find(afterScheme);
  }
  return shown.append(text);
}

} // namespace oblea::rt
