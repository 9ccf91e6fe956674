#pragma once

namespace oblea::rt {

/// An element of a tensor, which in an embedder's memory may lie at any address.
template <typename T> struct [[gnu::packed]] Unaligned {
  Unaligned() = default;
  Unaligned(T value) : value(value) {}
  operator T() const { return value; }

  T value;
};

} // namespace oblea::rt
