include "mlir/Pass/PassBase.td"

// The engine calls the functions behind these passes directly; `oblea-opt` runs them by name.

def ObleaCheckTransforms : Pass<"oblea-check-transforms", "::mlir::ModuleOp"> {
  let summary = "Reports what the bodies of transformed functions may not do";
}

def ObleaGrad : Pass<"oblea-grad", "::mlir::ModuleOp"> {
  let summary = "Expands gradients and batches into primitives, and drops their markers";
}

def ObleaAutocast : Pass<"oblea-autocast", "::mlir::ModuleOp"> {
  let summary = "Narrows the primitives whose locations ask for it, and inserts the conversions";
}

def ObleaFuse : Pass<"oblea-fuse", "::mlir::ModuleOp"> {
  let summary = "Groups a DAG's primitives into kernels";
  let options = [Option<"enabled", "enabled", "bool", "true", "Off gives each primitive a kernel">];
}

def ObleaLowerKernels : Pass<"oblea-lower-kernels", "::mlir::ModuleOp"> {
  let summary = "Replaces each DAG by the vector loops of its kernels";
  let options = [Option<"lanes", "lanes", "int", "8", "float32 elements per vector">];
  let dependentDialects = ["::mlir::arith::ArithDialect", "::mlir::LLVM::LLVMDialect",
                           "::mlir::math::MathDialect", "::mlir::scf::SCFDialect",
                           "::mlir::vector::VectorDialect"];
}
