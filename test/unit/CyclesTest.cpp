#include "runtime/object/Cycles.h"

#include "jit/engine/Engine.h"
#include "jit/engine/HostCompiler.h"
#include "runtime/system/Counters.h"

#include <gtest/gtest.h>
#include <thread>

namespace oblea {
namespace {

std::set<std::string> cyclicClassesOf(const std::string &source) {
  Engine engine({.verify = true});
  engine.frontend().loadProgram("test", source);
  EXPECT_TRUE(engine.finishChecking());
  std::set<std::string> names;
  for (ir::ClassOp of : engine.frontend().module().getOps<ir::ClassOp>())
    if (const rt::TypeInfo &type = engine.host().typeOf(of); type.isCyclic)
      names.insert(type.name);
  return names;
}

TEST(Cycles, OfTheLibraryOnlyAContainerOfModulesIsCyclic) {
  EXPECT_EQ(cyclicClassesOf(R"(
      import oblea.nn.*;
      import oblea.optim.*;
      var model = heap Sequential([heap Linear(2, 2, 1), heap ReLU()]);
      var optimizer = heap Adam(Tree.leaves(model), 0.1);
      var slope = Grad((Sequential m) -> m.forward(Tensor.ones([1, 2])).sum());)"),
            std::set<std::string>{"Sequential"});
}

TEST(Cycles, AClassIsNotCyclicForHoldingOrBeingExtendedByOneThatIs) {
  EXPECT_EQ(cyclicClassesOf(R"(
      class Base { String name; }
      class Node extends Base { Base next; }
      class List { Node first; static List last; }
      class Pair<T> { T first; T second; }
      class Fork { Pair<Fork> branches; Pair<List> lists; })"),
            (std::set<std::string>{"Fork", "Node", "Pair<Fork>"}));
}

TEST(Cycles, GoWithTheirEngine) {
  int64_t before = rt::counters.liveObjects.get();
  {
    Engine engine({.verify = true});
    engine.frontend().loadProgram(
        "test", "class C { C next = this; static C kept; } C.kept = heap C(); heap C();");
    mlir::StringAttr main = engine.frontend().mainEntry();
    ASSERT_TRUE(engine.finishChecking() && engine.run(main));
  }
  EXPECT_EQ(rt::counters.liveObjects.get(), before);
}

/// The walker's one reference moves all the time, so a search may read each count while it is
/// elsewhere.
TEST(Cycles, ARingLivesWhileAThreadWalksRoundIt) {
  rt::TypeInfo type{.kind = rt::TypeInfo::Instance, .isCyclic = true, .mayBeCyclic = true};
  type.fields.push_back({"next", &type});
  constexpr int64_t length = 64;
  int64_t before = rt::counters.liveObjects.get();
  rt::Object *first = rt::newInstance(type);
  rt::Object *here = first;
  for (int64_t i = 1; i < length; ++i) {
    rt::Object *added = rt::newInstance(type);
    rt::replaceReference(added, &rt::referenceAt(*added, 0), std::exchange(here, added));
  }
  rt::retain(here);
  rt::replaceReference(first, &rt::referenceAt(*first, 0), here);

  std::jthread walker([&](const std::stop_token &stop) {
    while (!stop.stop_requested()) {
      rt::Object *next = rt::referenceAt(*here, 0);
      rt::retain(next);
      rt::release(std::exchange(here, next));
    }
    rt::release(here);
  });
  for (int round = 0; round < 50000; ++round) {
    rt::collectCycles();
    ASSERT_EQ(rt::counters.liveObjects.get(), before + length);
  }
  walker.request_stop();
  walker.join();
  rt::collectCycles();
  EXPECT_EQ(rt::counters.liveObjects.get(), before);
}

} // namespace
} // namespace oblea
