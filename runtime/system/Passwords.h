// Keeps the credentials of URLs out of whatever is printed.
#pragma once

#include <string>
#include <string_view>

namespace oblea::rt {

/// In each URL of the text, turns every character of `user:password` into `*`, so that columns stay
/// where they are. The user goes too, since a token may stand in its place.
std::string hidePasswords(std::string_view text);

} // namespace oblea::rt
