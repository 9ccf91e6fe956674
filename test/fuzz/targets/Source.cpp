// The parser, the checker and the legality of transforms, on a file and on a session. Nothing is
// run.
#include "jit/engine/Engine.h"
#include "test/fuzz/Text.h"

namespace oblea::fuzz {

static void checkFile(std::string_view input) {
  static const PrivateFolder folder;
  std::string path = folder.path + "/main.oblea";
  Engine engine({.verify = true});
  engine.frontend().loadProgram(path, std::string(input));
  bool hasEntry = engine.errors().empty() && engine.frontend().mainEntry();
  bool accepted = engine.errors().empty() && engine.finishChecking();
  require(!accepted || hasEntry, "a program that cannot run has an error");
  sortErrors(engine.errors());
  for (const Diagnostic &error : engine.errors())
    checkDiagnostic(error, engine.sources(), path, input);
}

/// Each line is an input of the REPL, which may redefine what came before or be taken back.
static void checkSession(StringRef input) {
  Engine engine({.verify = true});
  Frontend &frontend = engine.frontend();
  for (int64_t number = 0; StringRef line : llvm::split(input, '\n')) {
    std::string name = "<input " + std::to_string(++number) + ">";
    if (const ast::Node *root = engine.sources().parseText(name, line.str(), engine.errors())) {
      frontend.addInput(*root);
      if (engine.finishChecking()) {
        frontend.acceptInput();
        engine.finishChecking();
        frontend.settleVariables([](mlir::StringAttr) { return true; });
      } else {
        frontend.rejectInput();
      }
    }
    for (const Diagnostic &error : std::exchange(engine.errors(), {}))
      require(error.code != rt::ErrorCode::Internal, "no input is an internal error",
              error.message);
  }
}

void check(std::string_view input) {
  checkFile(input);
  constexpr size_t longestSession = 512;
  if (input.size() <= longestSession)
    checkSession(input);
}

} // namespace oblea::fuzz
