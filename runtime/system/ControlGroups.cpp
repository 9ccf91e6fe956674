#include "runtime/system/ControlGroups.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cstdio>
#include <memory>

namespace oblea::rt {
namespace {

/// Empty if the file cannot be read.
std::string readFile(const std::string &path) {
  std::unique_ptr<FILE, int (*)(FILE *)> file(std::fopen(path.c_str(), "re"), std::fclose);
  std::string text;
  std::array<char, 4096> chunk{};
  while (file && !std::feof(file.get()) && !std::ferror(file.get()))
    text.append(chunk.data(), std::fread(chunk.data(), 1, chunk.size(), file.get()));
  return text;
}

/// Removes the text up to the first separator, and that too.
std::string_view take(std::string_view &text, char separator) {
  std::string_view part = text.substr(0, text.find(separator));
  text.remove_prefix(std::min(text.size(), part.size() + 1));
  return part;
}

std::optional<int64_t> parseNumber(std::string_view text) {
  text.remove_prefix(std::min(text.size(), text.find_first_not_of(' ')));
  int64_t number = 0;
  auto parsed = std::from_chars(std::to_address(text.begin()), std::to_address(text.end()), number);
  return parsed.ec == std::errc() ? std::optional(number) : std::nullopt;
}

/// `list` is like `cpu,cpuacct`.
bool names(std::string_view list, std::string_view controller) {
  while (!list.empty())
    if (take(list, ',') == controller)
      return true;
  return false;
}

struct Mount {
  std::string folder;
  /// The group that `folder` shows, which in a container may be the container's own.
  std::string group;
};

/// Where a hierarchy of version 1 with this controller is mounted, or else the one of version 2.
Mount findMount(std::string_view mounts, bool isVersion1, const std::string &controller,
                const std::string &group) {
  // 36 27 0:32 GROUP FOLDER rw,relatime shared:9 - TYPE cgroup OPTIONS
  while (!mounts.empty()) {
    std::string_view line = take(mounts, '\n');
    size_t dash = line.find(" - ");
    if (dash == std::string_view::npos)
      continue;
    std::string_view tail = line.substr(dash + 3);
    std::string_view type = take(tail, ' ');
    take(tail, ' ');
    if (isVersion1 ? type != "cgroup" || !names(tail, controller) : type != "cgroup2")
      continue;
    for (int skipped = 0; skipped < 3; ++skipped)
      take(line, ' ');
    std::string_view shown = take(line, ' ');
    Mount mount{std::string(take(line, ' ')), std::string(shown == "/" ? "" : shown)};
    if (group.starts_with(mount.group + "/"))
      return mount;
  }
  return {isVersion1 ? "/sys/fs/cgroup/" + controller : "/sys/fs/cgroup", ""};
}

} // namespace

std::vector<std::string> controlGroups(const std::string &root, const std::string &controller) {
  std::string memberships = readFile(root + "/proc/self/cgroup");
  std::string mounts = readFile(root + "/proc/self/mountinfo");
  std::vector<std::string> folders;
  // NUMBER:CONTROLLERS:GROUP, with no controllers for version 2.
  for (std::string_view lines = memberships; !lines.empty();) {
    std::string_view line = take(lines, '\n');
    take(line, ':');
    std::string_view controllers = take(line, ':');
    if (!controllers.empty() && !names(controllers, controller))
      continue;
    std::string group = std::string(line) + (line.ends_with('/') ? "" : "/");
    Mount mount = findMount(mounts, !controllers.empty(), controller, group);
    group.erase(0, mount.group.size());
    for (size_t end = 0; (end = group.find('/', end)) != std::string::npos; ++end)
      folders.push_back(root + mount.folder + group.substr(0, end));
  }
  return folders;
}

std::optional<int64_t> readNumber(const std::string &path, const std::string &label) {
  std::string text = readFile(path);
  for (std::string_view lines = text; !lines.empty();)
    if (std::string_view line = take(lines, '\n'); line.starts_with(label))
      return parseNumber(line.substr(label.size()));
  return std::nullopt;
}

std::optional<int64_t> cpuQuota(const std::string &root) {
  std::optional<int64_t> least;
  auto apply = [&](std::optional<int64_t> quota, std::optional<int64_t> period) {
    if (!quota || !period || *quota <= 0 || *period <= 0)
      return;
    int64_t cores = (*quota - 1) / *period + 1;
    least = std::min(least.value_or(cores), cores);
  };
  for (const std::string &group : controlGroups(root, "cpu")) {
    apply(readNumber(group + "/cpu.cfs_quota_us"), readNumber(group + "/cpu.cfs_period_us"));
    std::string quotaAndPeriod = readFile(group + "/cpu.max");
    std::string_view period = quotaAndPeriod;
    std::string_view quota = take(period, ' ');
    apply(parseNumber(quota), parseNumber(period));
  }
  return least;
}

} // namespace oblea::rt
