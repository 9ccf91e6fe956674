#include "jit/cache/KernelCache.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Parser/Parser.h"
#include "runtime/system/Background.h"
#include "runtime/system/ThreadPool.h"

#include <gtest/gtest.h>

namespace oblea {
namespace {

// Only an optimizer finds out that the loaded value is a constant.
constexpr StringRef tellsItsEffort = R"(
  llvm.func @kernel.tile(%out: !llvm.ptr, %parameters: !llvm.ptr, %tile: !llvm.ptr) {
    %one = llvm.mlir.constant(1 : i64) : i64
    llvm.store %one, %out : i64, !llvm.ptr
    %loaded = llvm.load %out : !llvm.ptr -> i64
    %known = "llvm.intr.is.constant"(%loaded) : (i64) -> i1
    %wide = llvm.zext %known : i1 to i64
    llvm.store %wide, %out : i64, !llvm.ptr
    llvm.return
  })";

/// Whether the code is tuned once the background has no more work, with its engine long gone.
bool endsUpTuned(Tuning tuning, int calls = 100) {
  int threads = rt::threadCount();
  rt::setThreadCount(2);
  std::shared_ptr<const rt::KernelCode> code;
  {
    mlir::MLIRContext context(mlir::MLIRContext::Threading::DISABLED);
    context.loadDialect<mlir::LLVM::LLVMDialect>();
    EngineOptions options{.tuning = tuning};
    Timings timings;
    Backend backend(options);
    KernelCache kernels(backend, options, timings);
    // A key that no cache on disk has.
    std::string key = std::to_string(Timings::Clock::now().time_since_epoch().count());
    code = kernels.find({.key = key}, [&] {
      return mlir::parseSourceString<mlir::ModuleOp>(tellsItsEffort, &context);
    });
    EXPECT_TRUE(kernels.finish());
  }
  int64_t isTuned = -1;
  for (int call = 0; call < calls; ++call)
    code->tile(reinterpret_cast<char *const *>(&isTuned), nullptr, nullptr);
  rt::finishBackground();
  rt::setThreadCount(threads);
  code->tile(reinterpret_cast<char *const *>(&isTuned), nullptr, nullptr);
  return isTuned == 1;
}

TEST(Tuning, TunedCodeTakesThePlaceOfQuickCode) {
  EXPECT_TRUE(endsUpTuned(Tuning::Later));
  EXPECT_TRUE(endsUpTuned(Tuning::First));
  EXPECT_FALSE(endsUpTuned(Tuning::Later, 3));
  EXPECT_FALSE(endsUpTuned(Tuning::Never));
}

} // namespace
} // namespace oblea
