// What `oblea check` does: the parser, the checker, and the legality of transforms. Nothing is run.
#include "jit/Engine.h"
#include "test/fuzz/Text.h"

namespace oblea::fuzz {

void check(std::string_view input) {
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

} // namespace oblea::fuzz
