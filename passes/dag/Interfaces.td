include "mlir/IR/OpBase.td"

// What the passes ask of a DAG's nodes. passes/rules/ has the answers, as external models.

class Oblea_Interface<string name> : OpInterface<name> { let cppNamespace = "::oblea"; }

def Differentiable : Oblea_Interface<"Differentiable"> {
  let description = "A node with a derivative.";
  let methods = [
    InterfaceMethod<"Whether a gradient that is nested `depth` deep flows to an operand of floats.",
                    "bool", "passesGradient", (ins "unsigned":$operand, "uint64_t":$depth)>,
    InterfaceMethod<"Gives each operand its part of the results' gradients.",
                    "void", "pullBack", (ins "::oblea::Pullback &":$back)>,
    InterfaceMethod<"The results' tangents, from those of the operands. Null stands for zeros.",
                    "::llvm::SmallVector<::mlir::Value>", "pushForward",
                    (ins "::oblea::Pushforward &":$forward)>
  ];
}

def Batchable : Oblea_Interface<"Batchable"> {
  let description = "A node that can work on many items at once.";
  let methods = [
    InterfaceMethod<"Its results for all the items, along a new first axis.",
                    "::llvm::SmallVector<::mlir::Value>", "batch", (ins "::oblea::Batcher &":$items)>,
    InterfaceMethod<"Where an operand's axis is in the results; -1 if the node may work along it.",
                    "int64_t", "axisAfter", (ins "unsigned":$operand, "int64_t":$axis)>
  ];
}

def View : Oblea_Interface<"View"> {
  let description = "A node that a kernel computes by index arithmetic.";
  let methods = [
    InterfaceMethod<[{
      The position in the source that a position in the result shows. `index` is the kernel's value
      for the second operand, unless that is a constant.}],
      "const ::oblea::Position *", "locate",
      (ins "::oblea::IndexSpace &":$space, "const ::oblea::Position *":$at, "::mlir::Value":$index)>,
    InterfaceMethod<"Whether some positions show no element, and hold zero.", "bool", "hasZeros">,
    InterfaceMethod<"Whether it shows each element of its source, and nothing else.", "bool", "showsAll">
  ];
}

def Routine : Oblea_Interface<"Routine"> {
  let description = [{
    A node that the runtime carries out. One that can fail gives a boolean result too, for an
    `oblea.check`.
  }];
  let methods = [InterfaceMethod<"Its step of a plan.", "::oblea::rt::RoutineStep", "describe">];
}
