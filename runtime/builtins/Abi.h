// The symbols that generated host code links against, apart from the builtins.
#pragma once

#include <span>
#include <string_view>

namespace oblea::rt {

struct AbiSymbol {
  std::string_view name;
  const void *address;
};

std::span<const AbiSymbol> abiSymbols();

} // namespace oblea::rt
