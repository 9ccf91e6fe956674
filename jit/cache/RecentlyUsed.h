#pragma once

#include "llvm/ADT/DenseMap.h"
#include "llvm/ADT/STLFunctionalExtras.h"
#include "llvm/ADT/StringRef.h"

#include <list>
#include <memory>

namespace oblea {

/// Compiled code by key. The least recently used goes first, and is freed once no plan holds it.
template <typename T> class RecentlyUsed {
public:
  static constexpr size_t capacity = 4096;
  using Entry = std::shared_ptr<const T>;

  /// A null from `make` is passed on, and not kept.
  Entry find(const std::string &key, llvm::function_ref<Entry()> make) {
    if (auto known = index.find(key); known != index.end()) {
      entries.splice(entries.begin(), entries, known->second);
      return entries.front().second;
    }
    Entry entry = make();
    if (!entry)
      return nullptr;
    if (entries.size() == capacity) {
      index.erase(entries.back().first);
      entries.pop_back();
    }
    entries.emplace_front(key, entry);
    index[entries.front().first] = entries.begin();
    return entry;
  }

  void clear() {
    index.clear();
    entries.clear();
  }

private:
  /// The most recently used first.
  std::list<std::pair<std::string, Entry>> entries;
  llvm::DenseMap<llvm::StringRef, typename decltype(entries)::iterator> index;
};

} // namespace oblea
