// The limits that Linux's control groups, of either version, put on this process.
// `root` stands in for `/` in tests.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace oblea::rt {

/// The folders of the process's own group and of those around it, outermost first, in each
/// hierarchy that may hold this controller. The limits of all of them apply.
std::vector<std::string> controlGroups(const std::string &root, const std::string &controller);

/// The number after `label` at the start of a line of the file, if there is one. A limit of `max`
/// is none.
std::optional<int64_t> readNumber(const std::string &path, const std::string &label = "");

/// How many cores' worth of time the process may use, rounded up, if it has a quota.
std::optional<int64_t> cpuQuota(const std::string &root = "");

} // namespace oblea::rt
