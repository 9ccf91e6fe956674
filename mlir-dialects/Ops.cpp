// The generated code of the ops, which takes long enough to compile to have a file to itself.
#include "mlir-dialects/Dialect.h"

#define GET_OP_CLASSES
#include "mlir-dialects/Ops.cpp.inc"

void oblea::ir::ObleaDialect::addOps() {
  addOperations<
#define GET_OP_LIST
#include "mlir-dialects/Ops.cpp.inc"
      >();
}
