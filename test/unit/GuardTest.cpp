#include "runtime/system/Guard.h"

#include "runtime/plan/Plan.h"
#include "llvm/Support/SaveAndRestore.h"

#include <cmath>
#include <gtest/gtest.h>

namespace oblea::rt {
namespace {

/// For all the unit tests, and before the runtime reads it.
[[gnu::constructor(101)]] void guardByDefault() { setenv("OBLEA_GUARD", "end", 0); }

volatile char &byteAt(const ScopedBlock &block, int64_t offset) { return block.data()[offset]; }

class GuardDeathTest : public testing::Test {
  void SetUp() override { GTEST_FLAG_SET(death_test_style, "threadsafe"); }
};

TEST_F(GuardDeathTest, OneByteOutsideFaults) {
  for (int64_t bytes : {3, 100'001}) {
    llvm::SaveAndRestore mode(guardMode, GuardMode::End);
    ScopedBlock ending(bytes);
    EXPECT_DEATH(std::ignore = +byteAt(ending, bytes), "");
    guardMode = GuardMode::Start;
    ScopedBlock starting(bytes);
    EXPECT_DEATH(std::ignore = +byteAt(starting, -1), "");
    byteAt(ending, 0) = byteAt(ending, bytes - 1);
    byteAt(starting, 0) = byteAt(starting, bytes - 1);
  }
}

TEST_F(GuardDeathTest, AWriteOnTheOtherSideIsFoundAtRelease) {
  llvm::SaveAndRestore mode(guardMode, GuardMode::End);
  EXPECT_DEATH(byteAt(ScopedBlock(12), -1) = 0, "wrote outside a block of 12 bytes");
}

/// One kernel, with a buffer of three floats in the arena and a total in the scratch memory.
bool runKernel(TileFunction kernel) {
  auto code = std::make_shared<KernelCode>();
  code->tile.set(kernel);
  Plan plan;
  plan.buffers = {{Buffer::Arena, 0, 12}};
  plan.arenaBytes = blockAlignment;
  plan.steps.push_back({.work = KernelStep{.code = code, .totals = 32}, .buffers = {0}});
  return execute(plan, nullptr, nullptr, nullptr);
}

TEST_F(GuardDeathTest, AKernelCannotLeaveASmallArenaOrItsScratch) {
  llvm::SaveAndRestore mode(guardMode, GuardMode::End);
  EXPECT_TRUE(runKernel([](char *const *buffers, const int64_t *, const Tile *tile) {
    buffers[0][11] = 0;
    tile->totals[31] = 0;
  }));
  EXPECT_DEATH(
      runKernel([](char *const *buffers, const int64_t *, const Tile *) { buffers[0][16] = 0; }),
      "");
  EXPECT_DEATH(
      runKernel([](char *const *, const int64_t *, const Tile *tile) { tile->totals[32] = 0; }),
      "");
}

TEST(Guard, FreshAndFreedMemoryReadAsNaN) {
  llvm::SaveAndRestore mode(guardMode, GuardMode::End);
  for (int64_t count : {5, 1 << 20}) {
    Block block = acquireBlock(count * 4);
    auto *floats = reinterpret_cast<volatile float *>(block.data);
    EXPECT_TRUE(std::isnan(floats[0]) && std::isnan(floats[count - 1]));
    floats[0] = 1;
    releaseBlock(block);
    EXPECT_TRUE(std::isnan(floats[0]));
  }
}

/// Frees nothing, so it runs in a process of its own.
bool onlyTheFirstBlocksAreGuarded() {
  guardMode = GuardMode::End;
  for (int64_t i = 0; i < mostGuardedBlocks; ++i)
    if (acquireBlock(8).capacity != guardedCapacity)
      return false;
  return acquireBlock(8).capacity == 8;
}

TEST_F(GuardDeathTest, BlocksPastTheLimitGoUnguarded) {
  EXPECT_EXIT(_exit(!onlyTheFirstBlocksAreGuarded()), testing::ExitedWithCode(0), "");
}

} // namespace
} // namespace oblea::rt
