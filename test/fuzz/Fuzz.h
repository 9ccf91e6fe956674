// What the fuzz targets share. Each is one file that defines `check`, which aborts on a finding.
#pragma once

#include <cstdio>
#include <cstdlib>
#include <string_view>

namespace oblea::fuzz {

void check(std::string_view input);

inline void require(bool holds, const char *property, std::string_view detail = "") {
  if (holds)
    return;
  std::fprintf(stderr, "broken property: %s\n%.*s\n", property, static_cast<int>(detail.size()),
               detail.data());
  std::abort();
}

} // namespace oblea::fuzz
