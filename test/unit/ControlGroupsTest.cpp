#include "runtime/system/ControlGroups.h"

#include "runtime/system/ThreadPool.h"
#include "test/unit/FakeRoot.h"

#include <gtest/gtest.h>

namespace oblea::rt {
namespace {

TEST(ControlGroups, TheQuotaIsTheLeastOfNestedGroupsRoundedUp) {
  FakeRoot root;
  EXPECT_EQ(cpuQuota(root.path), std::nullopt);
  root.write("proc/self/cgroup", "0::/outer/inner\n");
  root.write("sys/fs/cgroup/outer/inner/cpu.max", "max 100000\n");
  EXPECT_EQ(cpuQuota(root.path), std::nullopt);
  root.write("sys/fs/cgroup/outer/cpu.max", "250000 100000\n");
  EXPECT_EQ(cpuQuota(root.path), 3);
  root.write("sys/fs/cgroup/outer/inner/cpu.max", "400000 50000\n");
  EXPECT_EQ(cpuQuota(root.path), 3);
  root.write("sys/fs/cgroup/outer/inner/cpu.max", "100000 50000\n");
  EXPECT_EQ(cpuQuota(root.path), 2);
}

TEST(ControlGroups, Version1MayShareAMountAndShowOnlyTheContainersGroup) {
  FakeRoot root;
  root.write("proc/self/cgroup", "5:cpuset:/other\n3:cpu,cpuacct:/docker/abc/job\n0::/\n");
  root.write(
      "proc/self/mountinfo",
      "20 1 0:20 / / rw - overlay overlay rw\n"
      "30 20 0:30 / /groups/cpuset ro - cgroup cgroup rw,cpuset\n"
      "31 20 0:31 /docker/abc /groups/cpu,cpuacct ro master:9 - cgroup none rw,cpu,cpuacct\n");
  std::string container = "groups/cpu,cpuacct/";
  root.write(container + "cpu.cfs_quota_us", "-1\n");
  root.write(container + "cpu.cfs_period_us", "100000\n");
  EXPECT_EQ(cpuQuota(root.path), std::nullopt);
  root.write(container + "cpu.cfs_quota_us", "400000\n");
  EXPECT_EQ(cpuQuota(root.path), 4);
  root.write(container + "job/cpu.cfs_quota_us", "20000\n");
  root.write(container + "job/cpu.cfs_period_us", "10000\n");
  EXPECT_EQ(cpuQuota(root.path), 2);
}

TEST(ControlGroups, ThePoolFollowsTheQuota) {
  FakeRoot root;
  int cores = usableCores(root.path);
  root.write("proc/self/cgroup", "0::/\n");
  for (const char *none : {"99999999 1000\n", "", "5 0\n", "nonsense\n"}) {
    root.write("sys/fs/cgroup/cpu.max", none);
    EXPECT_EQ(usableCores(root.path), cores);
  }
  root.write("sys/fs/cgroup/cpu.max", "50000 100000\n");
  EXPECT_EQ(usableCores(root.path), 1);
}

} // namespace
} // namespace oblea::rt
