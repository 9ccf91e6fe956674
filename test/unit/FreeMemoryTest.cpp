#include "runtime/system/FreeMemory.h"

#include "test/unit/FakeRoot.h"

#include <gtest/gtest.h>

namespace oblea::rt {
namespace {

TEST(FreeMemory, IsTheLeastThatTheMachineAndEachControlGroupHave) {
  FakeRoot root;
  EXPECT_GT(freeMemory(root.path), int64_t{1} << 60);
  root.write("proc/meminfo", "MemTotal: 900 kB\nMemAvailable:   100 kB\nSwapFree:  1 kB\n");
  EXPECT_EQ(freeMemory(root.path), 101 * 1024);

  root.write("proc/self/cgroup", "4:memory:/old\n0::/outer/inner\n");
  root.write("sys/fs/cgroup/outer/inner/memory.max", "max\n");
  EXPECT_EQ(freeMemory(root.path), 101 * 1024);
  root.write("sys/fs/cgroup/outer/memory.max", "50000\n");
  root.write("sys/fs/cgroup/outer/memory.stat", "inactive_anon 5\nanon 20000\nfile 25000\n");
  EXPECT_EQ(freeMemory(root.path), 30000 + 1024);
  root.write("sys/fs/cgroup/memory/old/memory.limit_in_bytes", "9000\n");
  root.write("sys/fs/cgroup/memory/old/memory.stat", "rss 1\ntotal_rss 2000\n");
  EXPECT_EQ(freeMemory(root.path), 7000 + 1024);
}

TEST(FreeMemory, FollowsTheLimitsOnSwapOfVersion2) {
  FakeRoot root;
  root.write("proc/meminfo", "MemAvailable: 100 kB\nSwapFree: 100 kB\n");
  root.write("proc/self/cgroup", "0::/outer/inner\n");
  root.write("sys/fs/cgroup/outer/inner/memory.max", "5000\n");
  root.write("sys/fs/cgroup/outer/inner/memory.swap.max", "max\n");
  EXPECT_EQ(freeMemory(root.path), 5000 + 102400);
  root.write("sys/fs/cgroup/outer/memory.swap.max", "700\n");
  root.write("sys/fs/cgroup/outer/memory.swap.current", "300\n");
  EXPECT_EQ(freeMemory(root.path), 5000 + 400);
  // A limit may be lowered below what is already swapped out.
  root.write("sys/fs/cgroup/outer/memory.swap.max", "0\n");
  EXPECT_EQ(freeMemory(root.path), 5000);
}

TEST(FreeMemory, FollowsTheLimitsOnSwapOfVersion1) {
  FakeRoot root;
  root.write("proc/meminfo", "MemAvailable: 100 kB\nSwapFree: 100 kB\n");
  root.write("proc/self/cgroup", "4:memory:/job\n");
  std::string job = "sys/fs/cgroup/memory/job/memory.";
  root.write(job + "limit_in_bytes", "5000\n");
  root.write(job + "stat", "swap 1\ntotal_rss 1000\ntotal_swap 200\n");
  root.write(job + "memsw.limit_in_bytes", "9223372036854771712\n");
  EXPECT_EQ(freeMemory(root.path), 4000 + 102400);
  root.write(job + "memsw.limit_in_bytes", "6000\n");
  EXPECT_EQ(freeMemory(root.path), 4800);
  root.write(job + "swappiness", "0\n");
  EXPECT_EQ(freeMemory(root.path), 4000);
}

} // namespace
} // namespace oblea::rt
