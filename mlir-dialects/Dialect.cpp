#include "mlir-dialects/Dialect.h"

#include "mlir/IR/DialectImplementation.h"
#include "llvm/ADT/TypeSwitch.h"

#include "mlir-dialects/Dialect.cpp.inc"
#include "mlir-dialects/Enums.cpp.inc"
#define GET_TYPEDEF_CLASSES
#include "mlir-dialects/Types.cpp.inc"
#define GET_OP_CLASSES
#include "mlir-dialects/Ops.cpp.inc"

void oblea::ir::ObleaDialect::initialize() {
  addTypes<
#define GET_TYPEDEF_LIST
#include "mlir-dialects/Types.cpp.inc"
      >();
  addOperations<
#define GET_OP_LIST
#include "mlir-dialects/Ops.cpp.inc"
      >();
}
