#include "runtime/data/Messages.h"

#include "runtime/system/Error.h"
#include "runtime/system/Passwords.h"
#include "runtime/system/Utf8.h"

namespace oblea::rt::data {

std::nullopt_t refuse(std::string message) {
  fail(ErrorCode::Data, std::move(message));
  return std::nullopt;
}

std::string quote(std::string_view text) {
  constexpr size_t longest = 400;
  constexpr std::string_view digits = "0123456789abcdef";
  std::string hidden = hidePasswords(text);
  text = hidden;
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

bool failIn(std::string_view location) {
  if (Error &error = pendingError(); error.code != ErrorCode::Interrupted)
    error.message = quote(location) + ": " + error.message;
  return false;
}

} // namespace oblea::rt::data
