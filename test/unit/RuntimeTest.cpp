#include "runtime/builtins/Builtins.h"
#include "runtime/system/BufferPool.h"
#include "runtime/system/Error.h"
#include "runtime/system/Guard.h"
#include "runtime/system/ThreadPool.h"
#include "llvm/Support/SaveAndRestore.h"

#include <algorithm>
#include <gtest/gtest.h>
#include <thread>

namespace oblea::rt {
namespace {

View viewOf(DeriveView derive, const Layout &source, const std::vector<int64_t> &arguments) {
  return derive(source, arguments).value_or(View());
}

TEST(Layout, AReshapeIsAViewExactlyIfItCanKeepEveryElementInPlace) {
  Layout whole = Layout::rowMajor(std::vector<int64_t>{4, 6, 5});
  Layout swapped = viewOf(permute, whole, {1, 0, 2}).layout;
  for (const std::vector<int64_t> &shape :
       {std::vector<int64_t>{2, 3, 4, 5}, {6, 1, 2, 2, 5}, {6, 4, 5, 1}}) {
    View view = viewOf(reshape, swapped, shape);
    ASSERT_FALSE(view.needsCopy);
    for (int64_t position = 0; position < 120; ++position)
      ASSERT_EQ(view.layout.offsetOf(position), swapped.offsetOf(position));
  }
  EXPECT_TRUE(viewOf(reshape, swapped, {24, 5}).needsCopy);
  EXPECT_TRUE(viewOf(reshape, swapped, {6, 20}).needsCopy);
}

TEST(Layout, ASizeThatOverflowsIsAShapeError) {
  EXPECT_FALSE(checkShape(std::vector<int64_t>{int64_t{1} << 40, int64_t{1} << 40}));
  EXPECT_EQ(pendingError().code, ErrorCode::Shape);
}

TEST(BufferPool, ALargeBlockIsReused) {
  llvm::SaveAndRestore unguarded(guardMode, GuardMode::Off);
  Block first = acquireBlock(5 << 20);
  EXPECT_EQ(reinterpret_cast<uintptr_t>(first.data) % blockAlignment, 0U);
  int64_t before = pooledBytes();
  releaseBlock(first);
  EXPECT_EQ(pooledBytes(), before + first.capacity);
  Block second = acquireBlock((5 << 20) - 100);
  EXPECT_EQ(second.data, first.data);
  releaseBlock(second);
}

TEST(BufferPool, HoldsOnToABoundedAmount) {
  std::array<Block, 5> blocks;
  for (Block &block : blocks)
    block = acquireBlock(pooledBytesLimit / 4);
  for (Block block : blocks)
    releaseBlock(block);
  EXPECT_LE(pooledBytes(), pooledBytesLimit);
}

TEST(BufferPool, GivesABlockToOneThreadAtATime) {
  llvm::SaveAndRestore unguarded(guardMode, GuardMode::Off);
  auto hammer = [](char mark) {
    for (int round = 0; round < 2000; ++round) {
      ScopedBlock block(smallestPooled << round % 3);
      volatile char &first = *block.data();
      first = mark;
      ScopedBlock other(smallestPooled);
      ASSERT_EQ(+first, mark);
    }
  };
  std::jthread threads[] = {std::jthread(hammer, 1), std::jthread(hammer, 2),
                            std::jthread(hammer, 3)};
}

TEST(BufferPool, MoreThanTheMachineHasIsAnError) {
  EXPECT_EQ(acquireBlock(int64_t{1} << 50).data, nullptr);
  EXPECT_EQ(pendingError().code, ErrorCode::OutOfMemory);
}

TEST(ThreadPool, RunsEachTaskOnceWhoeverCalls) {
  auto hammer = [] {
    for (int round = 0; round < 2000; ++round) {
      std::vector<int> runs(round % 23);
      int workers = 1 + round % 4;
      parallelFor(std::ssize(runs), workers,
                  [&](int64_t task, int worker) { runs[task] += worker < workers ? 1 : 2; });
      ASSERT_EQ(std::ranges::count(runs, 1), std::ssize(runs));
    }
  };
  std::thread other(hammer);
  hammer();
  other.join();
}

} // namespace
} // namespace oblea::rt
