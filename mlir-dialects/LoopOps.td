include "mlir-dialects/Attributes.td"

// Loops in a DAG, and the tapes on which their gradients keep what each round needs.

def Oblea_RepeatOp : Oblea_Op<"repeat", [Pure, IsolatedFromAbove, SingleBlock, Oblea_HasRules,
                                         Oblea_StepOfItsOwn]> {
  let summary = "a loop";
  let description = [{
    The first `inputs`, one for each result, are *carried* from round to round. The others are the
    same in every round. The body takes them all. Its outputs say whether there is another round,
    and then give the carried values. Unless `enter` holds, there is no round at all.

    ```mlir
    %y = oblea.repeat %enter (%x, %limit) : (tensor<i1>, !S, !S) -> !S {
    ^bb0(%now: !S, %most: !S):
      %next = oblea.map add(%now, %now) : (!S, !S) -> !S
      %again = oblea.map lt(%next, %most) : (!S, !S) -> tensor<i1>
      oblea.output %again, %next : tensor<i1>, !S
    }
    ```

    A body has no checks: it carries their conditions out, and stops. While gradients are expanded,
    the last `spares` carried values are tapes that nothing uses yet. A `native` loop works on
    single elements, and becomes one function. Any other is fused and planned like a DAG.
  }];
  let arguments = (ins 0DTensorOf<[I1]>:$enter, Variadic<Oblea_Tensor>:$inputs, UnitAttr:$native,
                       DefaultValuedAttr<I64Attr, "0">:$spares,
                       Oblea_AttrList<Oblea_BufferAttr>:$buffers, OptionalAttr<Oblea_PlanAttr>:$plan);
  let results = (outs Variadic<Oblea_Tensor>:$results);
  let regions = (region SizedRegion<1>:$region);
  let assemblyFormat = [{
    (`native` $native^)? $enter ` ` `(` $inputs `)` `:` functional-type(operands, results) $region
    attr-dict
  }];
  let extraClassDeclaration = [{
    /// The body's outputs: whether it runs again, and what it carries on.
    ::mlir::Value getAgain() { return getBody()->getTerminator()->getOperand(0); }
    ::mlir::OperandRange getNext() { return getBody()->getTerminator()->getOperands().drop_front(); }
  }];
  let hasRegionVerifier = 1;
}

def Oblea_IterateOp : Oblea_Op<"iterate", [Pure, IsolatedFromAbove, SingleBlock]> {
  let summary = "a loop that each element runs on its own";
  let description = [{
    It is elementwise like a map, in a DAG and in a kernel. The body is that of an `oblea.repeat`, on
    scalars, and the result is the last value of the first input. The `uniform` inputs are the same
    for all elements in every round, and decide whether there is another. Or else the condition is also
    carried: the loop then goes on while any element of a vector has it, so the result must stay as it
    is for those that do not.
  }];
  let arguments = (ins AnyType:$enter, Variadic<AnyType>:$inputs, DenseBoolArrayAttr:$uniform);
  let results = (outs AnyType:$result);
  let regions = (region SizedRegion<1>:$region);
  let assemblyFormat = [{
    $enter ` ` `(` $inputs `)` `uniform` $uniform `:` functional-type(operands, results) $region
    attr-dict
  }];
  let hasRegionVerifier = 1;
}

def Oblea_NextOp : Oblea_Op<"next", [Pure, Terminator, HasParent<"IterateOp">]> {
  let summary = "whether there is another round, and the first inputs for it";
  let arguments = (ins I1:$again, Variadic<AnyType>:$values);
  let assemblyFormat = "$again ` ` `(` $values `)` attr-dict `:` type($values)";
}

// A tape is a stack that is never changed, only built on. Its handle is held as a float64, so that
// gradients flow along it: the gradient of a tape is a tape. The handle 0 is the empty one.
def Oblea_Tapes : StaticShapeTensorOf<[F64]>;

class Oblea_TapeOp<string mnemonic>
    : Oblea_Op<mnemonic, [Pure, Oblea_HasRules, Oblea_StepOfItsOwn]> {
  let assemblyFormat = "operands attr-dict `:` functional-type(operands, results)";
  let hasVerifier = 1;
}

def Oblea_PushOp : Oblea_TapeOp<"push"> {
  let summary = "a tape with one more record, which holds the entries";
  let description = [{
    A tape's handle is a float64, and 0 is the empty tape. A tensor of handles is that many tapes,
    and the entries then have its axes first.
  }];
  let arguments = (ins Oblea_Tapes:$tape, Variadic<Oblea_Tensor>:$entries);
  let results = (outs Oblea_Tapes:$result);
}

def Oblea_PopOp : Oblea_TapeOp<"pop"> {
  let summary = "a tape without its last record, and that record's entries; zeros if it is empty";
  let arguments = (ins Oblea_Tapes:$tape);
  let results = (outs Oblea_Tapes:$rest, Variadic<Oblea_Tensor>:$entries);
}
