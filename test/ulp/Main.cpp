// oblea-ulp: compiles each elementwise primitive, and measures its error.
#include "passes/loops/ToLlvm.h"
#include "test/ulp/Checks.h"

#include <CLI/CLI.hpp>

using namespace oblea;

namespace {

int run(int argc, char **argv) {
  const std::vector<std::string> known{
      "exp",   "log",   "exp2",  "log2", "log1p",  "expm1",  "sin",     "cos",  "tan",  "tanh",
      "erf",   "pow",   "log10", "asin", "acos",   "atan",   "atan2",   "sinh", "cosh", "asinh",
      "acosh", "atanh", "hypot", "erfc", "erfinv", "lgamma", "digamma", "exact"};
  std::vector<std::string> chosen = known;
  EngineOptions options;
  options.verify = true;
  bool all = false, assembly = false;
  uint64_t seed = 1;
  int scale = 1;

  CLI::App app("Measures the error of the math functions, and checks the exact primitives.\n"
               "Exits with 1 if any is out of bounds.");
  app.add_option("checks", chosen, "What to check (default: everything)")
      ->check(CLI::IsMember(known));
  app.add_flag("--all", all, "Try all 2^32 float32 inputs, and larger samples; takes minutes");
  app.add_option("--samples", scale, "Draw this many times the usual sample")
      ->check(CLI::Range(1, 1 << 16));
  app.add_option("--cpu", options.cpu, "Compile for this processor; x86-64 has no FMA");
  app.add_option("--seed", seed, "The seed of the samples");
  app.add_flag("--asm", assembly, "Print the machine code of each loop");
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError &error) {
    return app.exit(error) ? 2 : 0;
  }
  options.emit = assembly ? Stage::Asm : Stage::None;

  mlir::MLIRContext context(mlir::MLIRContext::Threading::DISABLED);
  loadCodeDialects(context);
  Backend backend(options);
  bool passed = true;
  for (const std::string &name : chosen) {
    ulp::Harness harness{mlir::Builder(&context), backend, std::mt19937_64(seed)};
    std::optional<ir::MapKind> kind = ir::symbolizeMapKind(name);
    passed &= kind ? checkAccuracy(harness, *kind, scale, all) : checkExactPrimitives(harness);
  }
  return passed ? 0 : 1;
}

} // namespace

int main(int argc, char **argv) {
  try {
    return run(argc, argv);
  } catch (const std::exception &error) {
    llvm::errs() << "oblea-ulp: " << error.what() << "\n";
    return 2;
  }
}
