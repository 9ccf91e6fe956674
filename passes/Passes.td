include "mlir/Pass/PassBase.td"

// Pipeline.h puts these in order. Each leaves alone what is past its stage.

class Oblea_Pass<string name, string op> : Pass<name, op> {
  // Some take an `Environment`, so Passes.cpp creates them.
  let constructor = "nullptr";
}
class Oblea_ModulePass<string name> : Oblea_Pass<name, "::mlir::ModuleOp">;
class Oblea_DagPass<string name> : Oblea_Pass<name, "::oblea::ir::DagOp">;

defvar cpuOption = Option<"cpu", "cpu", "std::string", "", "An LLVM processor; by default this machine's">;
defvar entryOption = Option<"entry", "entry", "std::string", "", "The function to start from">;

def ObleaCheckTransforms : Oblea_ModulePass<"oblea-check-transforms"> {
  let summary = "Reports what transformed functions may not do, and writes that nothing can read";
}

def ObleaLowerHost : Oblea_ModulePass<"oblea-lower-host"> {
  let summary = "Replaces host code by the LLVM dialect's form of one function and its callees";
  let options = [entryOption, cpuOption];
}

def ObleaSpecialize : Oblea_ModulePass<"oblea-specialize"> {
  let summary = "Replaces host code by the DAG of one call: that of `entry`, or of an oblea.entry";
  let options = [entryOption,
                 ListOption<"shapes", "shapes", "std::string", "Of its tensors, such as 2x3,4,()">];
}

def ObleaGrad : Oblea_DagPass<"oblea-grad"> {
  let summary = "Expands gradients and batches into primitives, and drops their markers";
}

def ObleaAutocast : Oblea_DagPass<"oblea-autocast"> {
  let summary = "Narrows the primitives whose precision asks for it, and inserts the conversions";
}

def ObleaFuse : Oblea_DagPass<"oblea-fuse"> {
  let summary = "Groups a DAG's primitives into kernels";
  let options = [
    Option<"elementwise", "elementwise", "bool", "true", "A chain of maps becomes one loop">,
    Option<"reduction", "reduction", "bool", "true", "A reduction computes its operand as it goes">,
    Option<"row", "row", "bool", "true", "What uses the reduction of a row joins its kernel">,
    Option<"epilogue", "epilogue", "bool", "true", "What uses a matrix product joins its kernel">,
    Option<"gpu", "gpu", "bool", "false", "The kernels are for a GPU">];
}

def ObleaVerifyContract : Oblea_DagPass<"oblea-verify-contract"> {
  let summary = "Reports a fused DAG that breaks the promises of Fuse";
}

def ObleaPlan : Oblea_DagPass<"oblea-plan"> {
  let summary = "Gives a fused DAG its steps, buffers and schedule";
}

def ObleaLowerKernels : Oblea_ModulePass<"oblea-lower-kernels"> {
  let summary = "Adds a module of vector loops for each distinct kernel of the planned DAGs";
  let options = [cpuOption];
}

def ObleaLowerGpu : Oblea_ModulePass<"oblea-lower-gpu"> {
  let summary = "Adds a module with a gpu.module for each distinct step of the planned DAGs";
}

def ObleaToLlvm : Oblea_ModulePass<"oblea-to-llvm"> {
  let summary = "Converts those modules to the LLVM and NVVM dialects";
}
