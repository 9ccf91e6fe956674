include "mlir-dialects/Attributes.td"

// A DAG, and the ops by which its values leave it. NodeOps.td has those that compute.

def Oblea_DagOp : Oblea_Op<"dag", [Symbol, IsolatedFromAbove, SingleBlock]> {
  let summary = "what one call of a transformed function does";
  let description = [{
    A graph over tensors of static shape, in which a scalar has rank 0. It holds the whole call:

    - Its `inputs` are the block's arguments.
    - The `prologue` fetches scalars from the arguments, and guards what the DAG assumes of them.
    - `values` are what the call hands out or stores: it `returns` one, and `writes` and
      `initializations` store others. Without `values`, each output is a new tensor.

    With `contract`, fusion must keep the promises of `Fuse`. `casts` counts the conversions that
    `Autocast` has inserted. A DAG that is `fused` holds kernels, routines and reshapes in place of
    other nodes. One that has a `plan` has `buffers` too, and each op that runs has a `step`.

    ```mlir
    oblea.dag @f(%x: tensor<3xf32> argument 0, %k: tensor<f32> operand 0) {
      %y = oblea.map mul(%x, %k) : (tensor<3xf32>, tensor<f32>) -> tensor<3xf32>
      oblea.output %y : tensor<3xf32>
    } prologue [
      argument f32<immediate = 1>
    ] values [
      tensor "Tensor<float32>"<outputs = [0], extents = [3], strides = [1]>
    ] returns 0
    ```

    A node may have several results, and isolated regions of one block that ends in an output.
    `unrolled` holds the place of each loop that is not an `oblea.repeat`, named by the reason.
  }];
  let arguments = (ins SymbolNameAttr:$sym_name, UnitAttr:$contract,
                       Oblea_AttrList<Oblea_InputAttr>:$inputs,
                       Oblea_AttrList<Oblea_InstructionAttr>:$prologue,
                       Oblea_AttrList<Oblea_ValueAttr>:$values,
                       Oblea_AttrList<Oblea_WriteAttr>:$writes,
                       Oblea_AttrList<Oblea_InitializationAttr>:$initializations,
                       OptionalAttr<I64Attr>:$returns, OptionalAttr<I64Attr>:$casts, UnitAttr:$fused,
                       Oblea_AttrList<Oblea_BufferAttr>:$buffers, OptionalAttr<Oblea_PlanAttr>:$plan);
  let regions = (region SizedRegion<1>:$region);
  let skipDefaultBuilders = 1;
  // It starts with an empty block.
  let builders = [OpBuilder<(ins "::llvm::StringRef":$name, CArg<"bool", "false">:$contract)>];
  let hasCustomAssemblyFormat = 1;
  let hasRegionVerifier = 1;
}

def Oblea_OutputOp : Oblea_Op<"output", [Terminator]> {
  let summary = "the values that must exist in memory when the call or the region ends";
  let arguments = (ins Variadic<Oblea_Tensor>:$values);
  let assemblyFormat = "attr-dict ($values^ `:` type($values))?";
}

// These have no results. Their operands must be in memory.
class Oblea_Effect<string mnemonic> : Oblea_Op<mnemonic, [HasParent<"DagOp">]>;

def Oblea_CheckOp : Oblea_Effect<"check"> {
  let summary = "fails the call if its condition holds";
  let description = [{
    The message has one of `shown` between each two `pieces`, and the op's location is the stack
    trace. Checks run in their order, and before any commit.
  }];
  let arguments = (ins StaticShapeTensorOf<[I1]>:$condition, Variadic<Oblea_Tensor>:$shown,
                       StrAttr:$code, StrArrayAttr:$pieces, Oblea_AttrList<Oblea_FormatAttr>:$formats);
  let assemblyFormat = [{
    $condition $code $pieces (`with` $shown^)? attr-dict `:` type($condition) (`,` type($shown)^)?
  }];
  let hasVerifier = 1;
}

def Oblea_CommitOp : Oblea_Effect<"commit"> {
  let summary = "replaces the elements of a tensor of the signature, once nothing can fail";
  let description = [{
    Without `strides` the target is row-major. `sharers` lists all the arguments that may overlap
    it, itself included, if there are others. With `positions`, the target has the shape `within`,
    and only its elements at those row-major positions are replaced, in order.
  }];
  let arguments = (ins Oblea_Tensor:$value, Optional<StaticShapeTensorOf<[I64]>>:$positions,
                       I64Attr:$argument, OptionalAttr<DenseI64ArrayAttr>:$within,
                       OptionalAttr<DenseI64ArrayAttr>:$strides,
                       OptionalAttr<DenseI32ArrayAttr>:$sharers);
  let assemblyFormat = [{
    $value `to` `argument` $argument (`strides` $strides^)? (`sharers` $sharers^)? attr-dict `:`
    type($value) (`at` $positions^ `:` type($positions) `within` $within)?
  }];
  let hasVerifier = 1;
}

def Oblea_StageOp : Oblea_Effect<"stage"> {
  let summary = "has its operand computed once, into the arena";
  let arguments = (ins Oblea_Tensor:$value);
  let assemblyFormat = "$value attr-dict `:` type($value)";
}

def Oblea_CopyOp : Oblea_Op<"copy", [ParentOneOf<["DagOp", "RepeatOp"]>]> {
  let summary = "a step of a plan that copies its operand from one buffer to another";
  let description = [{ The target is as that of an `oblea.commit`. }];
  let arguments = (ins Oblea_Tensor:$value, Optional<StaticShapeTensorOf<[I64]>>:$positions,
                       OptionalAttr<DenseI64ArrayAttr>:$within,
                       OptionalAttr<DenseI64ArrayAttr>:$strides);
  let assemblyFormat = [{
    $value (`strides` $strides^)? attr-dict `:` type($value)
    (`at` $positions^ `:` type($positions) `within` $within)?
  }];
  let hasVerifier = 1;
}
