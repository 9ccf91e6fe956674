// Compiles and runs one program, or one interactive session.
#pragma once

#include "frontend/Frontend.h"
#include "jit/engine/Options.h"

namespace oblea {

class HostCompiler;
class PlanCompiler;

class Engine {
public:
  explicit Engine(EngineOptions options);
  ~Engine();

  EngineOptions &options();
  Sources &sources();
  Frontend &frontend();
  HostCompiler &host();
  PlanCompiler &plans();
  Timings &timings();
  /// Compile errors gather here until the caller clears them.
  Diagnostics &errors();

  /// Completes the checking of what the front end has added since the last call: the legality of
  /// its transforms, and the `mlir` dump. Returns whether `errors` is empty.
  bool finishChecking();
  /// Other threads may be running code from now on, so that is never freed, only replaced.
  bool isShared = false;

  /// Compiles and calls a function without parameters or result. On failure, see
  /// `rt::pendingError`.
  bool run(mlir::StringAttr function);

  /// Plans a function, without running it, for tensors of these shapes; its other parameters are
  /// scalars of value 1. Fails like `run`.
  bool lower(mlir::StringAttr function, ArrayRef<Shape> shapes);

  /// After a redefinition: all code and plans are built again when they are next needed.
  void forgetCode();
  /// For the variables of a session, each of which is a class of one static field.
  bool hasStatics(mlir::StringAttr of);
  void releaseStatics(mlir::StringAttr of);
  /// Whether a static field of a reference type has been initialized and is not null.
  bool holdsObject(mlir::StringAttr of, size_t field);

private:
  struct State;
  std::unique_ptr<State> state;
};

} // namespace oblea
