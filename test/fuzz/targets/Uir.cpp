// Validates a `.uir` program, and lowers a valid one to a DAG. Nothing is run.
#include "frontend/uir/Lowering.h"
#include "jit/engine/Context.h"
#include "mlir/IR/Verifier.h"
#include "test/fuzz/Text.h"

#include <fstream>
#include <numeric>

namespace oblea::fuzz {

static void checkLowering(const uir::Program &program) {
  std::vector<size_t> arrays(program.arrays.size());
  std::iota(arrays.begin(), arrays.end(), 0);
  mlir::MLIRContext context(mlir::MLIRContext::Threading::DISABLED);
  mlir::OwningOpRef<mlir::ModuleOp> module =
      mlir::ModuleOp::create(mlir::UnknownLoc::get(&prepareContext(context)));
  uir::lower(program, {program.assertions, arrays}, *module);
  require(succeeded(mlir::verify(*module)), "a valid program gives a valid DAG");
}

void check(std::string_view input) {
  // Such a program would be downloading from whatever host the fuzzer made up.
  if (StringRef(input).contains_insensitive("https:"))
    return;
  static const PrivateFolder folder;
  std::string path = folder.path + "/main.uir";
  std::ofstream(path, std::ios::binary) << input;
  rt::pendingError() = {};
  if (std::unique_ptr<uir::Program> program = uir::readProgram(path))
    checkLowering(*program);
  else
    checkDiagnostic(diagnose(rt::pendingError()), Sources(), path, input);
}

} // namespace oblea::fuzz
