// What the specializer needs to know about the running program.
#pragma once

#include "mlir-dialects/Dialect.h"
#include "runtime/object/Object.h"

namespace oblea {

class ProgramView {
public:
  virtual ~ProgramView() = default;

  virtual mlir::SymbolTable &symbols() = 0;
  /// Equal types give the same object. For an object type, this is `typeOf` its class.
  virtual const rt::TypeInfo &typeOf(Type type) = 0;
  /// The result's `origin` is the class's `Operation`.
  virtual const rt::TypeInfo &typeOf(ir::ClassOp of) = 0;
  virtual rt::Statics &staticsOf(ir::ClassOp of) = 0;
};

} // namespace oblea
