// A value for each range of the memory that a plan touches.
#pragma once

#include "runtime/plan/Plan.h"

#include <map>

namespace oblea {

template <typename State> class MemoryMap {
public:
  /// Calls `visit(State &)` on each part of the buffer, having cut the map at its two ends.
  template <typename Visit> void forEach(const rt::Buffer &buffer, Visit visit) {
    auto [first, last] = cut(buffer);
    for (; first != last; ++first)
      visit(first->second);
  }

  void assign(const rt::Buffer &buffer, State state) {
    auto [first, last] = cut(buffer);
    if (first == last)
      return;
    first->second = std::move(state);
    parts.erase(std::next(first), last);
  }

private:
  /// A space, and an offset in it. Each part reaches to the next one's address.
  using Address = std::tuple<rt::Buffer::Kind, int64_t, int64_t>;
  using Iterator = typename std::map<Address, State>::iterator;

  Iterator cutAt(const Address &address) {
    auto next = parts.lower_bound(address);
    if (next != parts.end() && next->first == address)
      return next;
    return parts.emplace_hint(next, address,
                              next == parts.begin() ? State() : std::prev(next)->second);
  }

  /// Only the arena is shared by ranges. Anything else is all of a space, and arguments that may
  /// overlap are one space.
  std::pair<Iterator, Iterator> cut(const rt::Buffer &buffer) {
    bool isArena = buffer.kind == rt::Buffer::Arena;
    int64_t space = isArena                               ? 0
                    : buffer.kind == rt::Buffer::Argument ? buffer.storage
                                                          : buffer.where;
    Iterator last = cutAt({buffer.kind, space, isArena ? buffer.where + buffer.bytes : 1});
    return {cutAt({buffer.kind, space, isArena ? buffer.where : 0}), last};
  }

  std::map<Address, State> parts;
};

} // namespace oblea
