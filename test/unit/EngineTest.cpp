#include "jit/engine/Engine.h"

#include "runtime/system/Counters.h"

#include <gtest/gtest.h>

namespace oblea {
namespace {

mlir::StringAttr define(Engine &engine, const std::string &source) {
  const ast::Node *root = engine.sources().parseText("test", source, engine.errors());
  mlir::StringAttr function = root ? engine.frontend().addInput(*root) : nullptr;
  return engine.finishChecking() ? function : nullptr;
}

TEST(Engine, UnwindingReleasesWhatEveryFrameHeld) {
  Engine engine({.verify = true});
  mlir::StringAttr script = define(engine, R"(
      int32 descend(int32[] held, int32 depth) {
        var label = "depth " + depth;
        for (var row : [[1], [2]])
          if (depth == 0) return ([label, label + "!"])[7].length();
        return descend([depth], depth - 1);
      }
      descend([0], 3);)");
  ASSERT_TRUE(script);
  int64_t before = rt::counters.liveObjects.get();
  EXPECT_FALSE(engine.run(script));
  EXPECT_EQ(rt::pendingError().code, rt::ErrorCode::Index);
  EXPECT_EQ(rt::pendingError().trace.size(), 5U);
  EXPECT_EQ(rt::counters.liveObjects.get(), before);
}

TEST(Engine, FailedStaticFieldsAreReleased) {
  Engine engine({.verify = true});
  mlir::StringAttr script =
      define(engine, "class C { static int32[] a = [1]; static int32 b = a[1]; } scope { C.b++; }");
  ASSERT_TRUE(script);
  int64_t before = rt::counters.liveObjects.get();
  for (int attempt = 0; attempt < 2; ++attempt) {
    EXPECT_FALSE(engine.run(script));
    EXPECT_EQ(rt::counters.liveObjects.get(), before);
  }
}

TEST(Engine, LoopsAndCallsPollForInterrupts) {
  for (const char *source : {"for (int32 i = 0; i < 2; i++) {}", "void f() {} f();"}) {
    Engine engine({.verify = true});
    mlir::StringAttr script = define(engine, source);
    ASSERT_TRUE(script);
    rt::interruptRequested = 1;
    EXPECT_FALSE(engine.run(script)) << source;
    EXPECT_EQ(rt::pendingError().code, rt::ErrorCode::Interrupted);
    EXPECT_TRUE(engine.run(script)) << source;
  }
}

} // namespace
} // namespace oblea
