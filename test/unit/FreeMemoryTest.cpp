#include "runtime/FreeMemory.h"

#include <filesystem>
#include <fstream>
#include <gtest/gtest.h>
#include <unistd.h>

namespace oblea::rt {
namespace {

namespace fs = std::filesystem;

TEST(FreeMemory, IsTheLeastThatTheMachineAndEachControlGroupHave) {
  fs::path root = fs::temp_directory_path() / ("oblea-memory-" + std::to_string(getpid()));
  auto write = [&](const fs::path &path, const std::string &text) {
    fs::create_directories((root / path).parent_path());
    std::ofstream(root / path) << text;
  };
  EXPECT_GT(freeMemory(root), int64_t{1} << 60);
  write("proc/meminfo", "MemTotal: 900 kB\nMemAvailable:   100 kB\nSwapFree:  1 kB\n");
  EXPECT_EQ(freeMemory(root), 101 * 1024);

  write("proc/self/cgroup", "4:memory:/old\n0::/outer/inner\n");
  write("sys/fs/cgroup/outer/inner/memory.max", "max\n");
  EXPECT_EQ(freeMemory(root), 101 * 1024);
  write("sys/fs/cgroup/outer/memory.max", "50000\n");
  write("sys/fs/cgroup/outer/memory.stat", "inactive_anon 5\nanon 20000\nfile 25000\n");
  EXPECT_EQ(freeMemory(root), 30000 + 1024);
  write("sys/fs/cgroup/memory/old/memory.limit_in_bytes", "9000\n");
  write("sys/fs/cgroup/memory/old/memory.stat", "rss 1\ntotal_rss 2000\n");
  EXPECT_EQ(freeMemory(root), 7000 + 1024);
  fs::remove_all(root);
}

} // namespace
} // namespace oblea::rt
