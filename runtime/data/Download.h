// HTTPS through libcurl, which is loaded at the first download: it takes milliseconds to start.
#pragma once

#include <functional>
#include <string>
#include <string_view>

namespace oblea::rt::data {

/// Hands over the body piece by piece, and stops when `receive` fails. Follows redirects to
/// `https://` only, and shows progress if standard error is a terminal. Fails through `rt::fail`.
bool download(const std::string &url, const std::function<bool(std::string_view)> &receive);

} // namespace oblea::rt::data
