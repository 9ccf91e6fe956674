#include "passes/autodiff/Autodiff.h"
#include "passes/plan/Arena.h"
#include "passes/plan/Schedule.h"
#include "passes/plan/Validator.h"
#include "test/unit/Dags.h"

#include <gtest/gtest.h>
#include <set>

namespace oblea::testing {
namespace {

using ir::MapKind;

class PlanTest : public ::testing::Test {
protected:
  /// Two products side by side, a long one and a short one, and then their product.
  rt::Plan &diamond() {
    Value x = test.argument({64, 256});
    Value slow = test.dag.matmul(x, test.argument({256, 64}));
    Value quick = test.dag.matmul(test.argument({64, 8}), test.argument({8, 64}));
    test.finish(test.dag.matmul(slow, quick));
    return test.plan();
  }

  static std::string faultOf(const rt::Plan &plan) { return findFault(plan).value_or("none"); }

  TestContext context;
  TestDag test{context};
};

TEST_F(PlanTest, IndependentStepsGetSlackAndStreamsOfTheirOwn) {
  rt::Plan &plan = diamond();
  ASSERT_EQ(plan.steps.size(), 3U);
  const std::vector<rt::Timing> &timings = plan.schedule;
  EXPECT_EQ(timings[2].after, (std::vector<int32_t>{0, 1}));
  EXPECT_EQ(plan.criticalPath, (std::vector<int32_t>{0, 2}));
  EXPECT_EQ(timings[0].latest, 0);
  EXPECT_EQ(timings[1].latest, timings[0].duration - timings[1].duration);
  EXPECT_EQ(timings[2].earliest, timings[0].duration);
  EXPECT_EQ(timings[1].wavefront, 0);
  EXPECT_EQ(timings[2].wavefront, 1);
  EXPECT_NE(timings[0].stream, timings[1].stream);
  EXPECT_EQ(timings[2].events.size(), 1U);
  EXPECT_EQ(faultOf(plan), "none");
}

TEST_F(PlanTest, ThinProductsCountEachOfTheirWeightsOnce) {
  Value shared = test.argument({256, 256});
  Value row = test.dag.matmul(test.dag.matmul(test.argument({1, 256}), shared), shared);
  test.finish({test.dag.matmul(row, test.argument({256, 128})),
               test.dag.matmul(test.argument({64, 256}), test.argument({256, 256}))});
  EXPECT_EQ(std::get<rt::MatmulStep>(test.plan().steps[0].work).thinBytes, 256 * (256 + 128) * 4);
}

TEST_F(PlanTest, StreamsAreBounded) {
  SmallVector<Value> products;
  for (int i = 0; i < 10; ++i)
    products.push_back(test.dag.matmul(test.argument({8, 8}), test.argument({8, 8})));
  test.finish(products);
  std::set<int32_t> streams;
  for (const rt::Timing &timing : test.plan().schedule)
    streams.insert(timing.stream);
  EXPECT_EQ(std::ssize(streams), mostStreams);
}

TEST_F(PlanTest, ReusingMemoryOrdersStepsThatShareNoData) {
  auto chain = [&] {
    Value w = test.argument({16, 16});
    return test.dag.matmul(test.dag.matmul(w, w), w);
  };
  Value first = chain();
  test.finish({first, chain()});
  rt::Plan &plan = test.plan();
  EXPECT_EQ(plan.arenaBytes, 1024);
  EXPECT_EQ(boundsOf(plan).unplanned, 2048);
  EXPECT_EQ(plan.schedule[2].after, (std::vector<int32_t>{0, 1}));
  EXPECT_EQ(faultOf(plan), "none");
}

TEST_F(PlanTest, AnElementwiseResultTakesThePlaceOfItsDyingInput) {
  Value x = test.argument({1024});
  for (int i = 0; i < 6; ++i)
    x = test.dag.map(MapKind::Exp, x);
  test.finish(x);
  rt::Plan &plan = test.plan(FusionOptions::off());
  EXPECT_EQ(plan.steps.size(), 6U);
  EXPECT_EQ(plan.arenaBytes, 4096);
  EXPECT_EQ(faultOf(plan), "none");
}

TEST_F(PlanTest, ATransposingKernelDoesNot) {
  Value x = test.dag.map(MapKind::Exp, test.argument({32, 32}));
  test.finish(test.dag.map(MapKind::Exp, test.dag.map(MapKind::Exp, test.dag.swapLastAxes(x))));
  EXPECT_EQ(test.plan(FusionOptions::off()).arenaBytes, 8192);
}

TEST_F(PlanTest, ValidatorFindsAMissingEvent) {
  rt::Plan &plan = diamond();
  plan.schedule[2].events.clear();
  EXPECT_NE(faultOf(plan).find("step 2 races with"), std::string::npos);
}

TEST_F(PlanTest, ValidatorFindsLiveBuffersThatOverlap) {
  rt::Plan &plan = diamond();
  for (rt::Timing &timing : plan.schedule)
    timing.stream = 0;
  plan.buffers[plan.steps[1].buffers.back()].where =
      plan.buffers[plan.steps[0].buffers.back()].where;
  EXPECT_NE(faultOf(plan).find("while it is overwritten"), std::string::npos);
}

TEST_F(PlanTest, ValidatorFindsAReadBeforeItsWrite) {
  rt::Plan &plan = diamond();
  std::swap(plan.steps[0], plan.steps[2]);
  EXPECT_NE(faultOf(plan).find("before it is written"), std::string::npos);
}

TEST_F(PlanTest, ValidatorFindsAStepThatOverwritesItsOwnOperand) {
  rt::Plan &plan = diamond();
  plan.buffers[plan.steps[2].buffers.back()] = plan.buffers[plan.steps[2].buffers.front()];
  EXPECT_NE(faultOf(plan).find("as it reads it"), std::string::npos);
}

TEST_F(PlanTest, ValidatorFindsAnEarlyWriteToAnArgument) {
  rt::Plan &plan = diamond();
  plan.buffers[plan.steps[2].buffers.back()] = {rt::Buffer::Argument, 9, 64, 9};
  EXPECT_NE(faultOf(plan).find("can still fail"), std::string::npos);
}

/// Forward and backward, so that every layer's values live until the second half.
TEST_F(PlanTest, WorkGrowsLinearlyWithTheGraph) {
  auto measure = [&](int64_t layers) {
    TestDag deep(context);
    Value input = deep.dag.variable(deep.argument({64, 32}));
    Value loss = deep.dag.reduceToScalar(ir::ReduceKind::Sum, deep.layers(input, layers));
    deep.finish(deep.dag.gradient(loss, input)[0]);
    EXPECT_GE(deep.dag.size(), 10U * layers);
    EXPECT_TRUE(succeeded(expandGradients(*deep.op)));
    rt::Plan &plan = deep.plan();
    EXPECT_EQ(faultOf(plan), "none");
    size_t edges = 0;
    for (const rt::Timing &timing : plan.schedule)
      edges += timing.after.size();
    return std::pair(deep.visits, edges);
  };
  auto [fewVisits, fewEdges] = measure(100);
  auto [manyVisits, manyEdges] = measure(1000);
  EXPECT_GT(manyVisits, 10'000U);
  EXPECT_LE(manyVisits, fewVisits * 21 / 2);
  EXPECT_LE(manyEdges, fewEdges * 11);
}

} // namespace
} // namespace oblea::testing
