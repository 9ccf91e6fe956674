include "mlir-dialects/Dialect.td"

// The nodes of a DAG, besides `oblea.map` and `oblea.constant`. Their rules are in passes/rules/.

// A condition in C++ that every valid op meets, and what the verifier says otherwise.
class Oblea_Check<string condition, string message> {
  string statement = "if (!(" # condition # ")) return emitOpError(\"" # message # "\");";
}

def Oblea_KeepsElement
    : Oblea_Check<"elementOf(getOperation()->getOperand(0)) == elementOf(*this)",
                  "must keep the element type">;
// Sums are taken in these types alone. `DagBuilder` widens the others.
def Oblea_IsWide : Oblea_Check<"elementOf(getSource()).getIntOrFloatBitWidth() >= 32",
                               "needs elements of 32 or 64 bits">;

class Oblea_Node<string mnemonic, string format, list<Oblea_Check> checks, list<Trait> traits = []>
    : Oblea_Op<mnemonic, traits # [Pure, Oblea_HasRules]> {
  let results = (outs Oblea_Tensor:$result);
  let assemblyFormat = format # " attr-dict `:` functional-type(operands, results)";
  let hasVerifier = 1;
  let extraClassDefinition = "::llvm::LogicalResult $cppClass::verify() {" #
      !interleave(!foreach(check, checks, check.statement), "\n") # "return success(); }";
}

def Oblea_IotaOp : Oblea_Op<"iota", [Pure]> {
  let summary = "each element's row-major position";
  let results = (outs StaticShapeTensorOf<[I64]>:$result);
  let assemblyFormat = "attr-dict `:` type($result)";
}

// Views.

class Oblea_View<string mnemonic, string format, list<Oblea_Check> checks, list<Trait> traits = []>
    : Oblea_Node<mnemonic, format, checks # [Oblea_KeepsElement], traits # [Oblea_IsView]>;

def Oblea_BroadcastOp : Oblea_View<"broadcast", "$source", [
    Oblea_Check<"broadcastsTo(shapeOf(getSource()), shapeOf(*this))",
                "can only stretch axes of extent 1">]> {
  let summary = "adds leading axes and stretches axes of extent 1";
  let arguments = (ins Oblea_Tensor:$source);
}

def Oblea_ReshapeOp : Oblea_View<"reshape", "$source", [
    Oblea_Check<"sizeOf(getSource()) == sizeOf(*this)", "must keep the number of elements">]> {
  let summary = "the same row-major sequence under another shape";
  let arguments = (ins Oblea_Tensor:$source);
}

def Oblea_PermuteOp : Oblea_View<"permute", "$source $order", [
    Oblea_Check<"permutesTo(shapeOf(getSource()), getOrder(), shapeOf(*this))",
                "needs a permutation that gives the result's shape">]> {
  let summary = "result axis k is source axis order[k]";
  let arguments = (ins Oblea_Tensor:$source, DenseI64ArrayAttr:$order);
}

class Oblea_IsWindow<string window, string whole>
    : Oblea_Check<"agreeOffAxis(" # window # ", " # whole # ", getAxis()) && shapeOf(" # window #
                      ")[getAxis()] <= shapeOf(" # whole # ")[getAxis()]",
                  "needs a window that is no longer on its axis, and equal on the others">;

def Oblea_SliceOp : Oblea_View<"slice", "$source `axis` $axis `from` $start",
                               [Oblea_IsWindow<"*this", "getSource()">]> {
  let summary = "a window along one axis, which must lie inside the source";
  let arguments = (ins Oblea_Tensor:$source, 0DTensorOf<[I64]>:$start, Oblea_Integer:$axis);
}

def Oblea_StrideOp : Oblea_View<"stride", "$source `axis` $axis `by` $step", [
    Oblea_Check<[{ agreeOffAxis(getSource(), *this, getAxis()) && getStep() != 0 &&
                   shapeOf(*this)[getAxis()] ==
                       1 + std::abs((shapeOf(getSource())[getAxis()] - 1) / getStep()) }],
                "needs one element for each step along its axis">]> {
  let summary = "every `step`-th element along one axis; from the last if `step` is negative";
  let arguments = (ins Oblea_Tensor:$source, Oblea_Integer:$axis, Oblea_Integer:$step);
}

def Oblea_UnfoldOp : Oblea_View<"unfold", "$source `axis` $axis `by` $step `dilation` $dilation", [
    Oblea_Check<[{ hasAxis(getSource(), getAxis()) && rankOf(*this) == rankOf(getSource()) + 1 &&
                   shapeOf(*this).take_front(getAxis()) == shapeOf(getSource()).take_front(getAxis()) &&
                   shapeOf(*this).drop_front(getAxis() + 1).drop_back() ==
                       shapeOf(getSource()).drop_front(getAxis() + 1) &&
                   getStep() > 0 && getDilation() > 0 &&
                   (shapeOf(*this)[getAxis()] - 1) * getStep() +
                       (shapeOf(*this).back() - 1) * getDilation() < shapeOf(getSource())[getAxis()] }],
                "needs windows that lie inside its source, on a new last axis">], [Oblea_NotPromised]> {
  let summary = "sliding windows: element j of window i is at i * step + j * dilation on the axis";
  let arguments = (ins Oblea_Tensor:$source, Oblea_Integer:$axis, Oblea_Integer:$step,
                       Oblea_Integer:$dilation);
}

def Oblea_PadOp : Oblea_View<"pad", "$source `axis` $axis `at` $start",
                             [Oblea_IsWindow<"getSource()", "*this">], [Oblea_NotPromised]> {
  let summary = "zeros, with the source as a window along one axis";
  let arguments = (ins Oblea_Tensor:$source, 0DTensorOf<[I64]>:$start, Oblea_Integer:$axis);
}

def Oblea_GatherOp : Oblea_View<"gather", "$source `axis` $axis `at` $indices", [
    Oblea_Check<"shapeOf(getIndices()) == shapeOf(*this) && agreeOffAxis(getSource(), *this, getAxis())",
                "needs one index per result element">], [Oblea_NotPromised]> {
  let summary = "replaces each position's coordinate on one axis by an index, which is in range";
  let arguments = (ins Oblea_Tensor:$source, StaticShapeTensorOf<[I64]>:$indices, Oblea_Integer:$axis);
}

// Reductions and products. These may have `lengths`: a scalar for each axis, from 0 to its extent.
// They then work on that much of each axis, with the bits of an op on a tensor of that shape as long
// as no length is 1. What lies beyond the lengths is not read, and in the result is not defined.

def Oblea_Lengths : Variadic<0DTensorOf<[I64]>>;

def Oblea_ReduceOp : Oblea_Node<"reduce",
    "$kind $source `axes` $first `to` $last (`order` $order^)? (`within` `(` $lengths^ `)`)?", [
    Oblea_Check<"getLengths().empty() || std::cmp_equal(getLengths().size(), rankOf(*this))",
                "needs a length for each axis, or for none">,
    Oblea_Check<[{ 0 <= getFirst() && getFirst() < getLast() && getLast() <= rankOf(getSource()) &&
                   classifyReduction(shapeOf(getSource()), getFirst(), getLast()) }],
                "must reduce all axes, the last alone, or some before the last">,
    Oblea_Check<"reducedShape(shapeOf(getSource()), getFirst(), getLast()) == shapeOf(*this)",
                "must keep the reduced axes, with extent 1">,
    Oblea_KeepsElement, Oblea_IsWide]> {
  let summary = "reduces the axes in [first, last) to extent 1";
  let description = [{
    Not counting axes of extent 1, these are all the axes, the last one alone, or some that exclude
    the last. `DagBuilder` splits other reductions into such steps. In `sequential` order it folds
    its elements row by row from the first on, and rounds to the element type after each.
  }];
  let arguments = (ins Oblea_ReduceKind:$kind, Oblea_Tensor:$source, Oblea_Integer:$first,
                       Oblea_Integer:$last, Oblea_SumOrderAttr:$order, Oblea_Lengths:$lengths);
}

def Oblea_MatmulOp : Oblea_Node<"matmul",
    "$lhs `,` $rhs (`order` $order^)? (`chained` $chained^)? (`within` `(` $lengths^ `)`)?", [
    Oblea_Check<"getLengths().empty() || std::cmp_equal(getLengths().size(), rankOf(*this) + 1)",
                "needs a length for each of [..., m, n, k], or for none">,
    Oblea_Check<[{ rankOf(*this) >= 2 && agreeOffAxis(getLhs(), *this, rankOf(*this) - 1) &&
                   agreeOffAxis(getRhs(), *this, rankOf(*this) - 2) &&
                   shapeOf(getLhs()).back() == shapeOf(getRhs())[rankOf(*this) - 2] }],
                "needs [..., m, k] and [..., k, n]">,
    Oblea_Check<[{ (elementOf(*this).isF32() || elementOf(*this).isF64()) &&
                   widensTo(elementOf(getLhs()), elementOf(*this)) &&
                   widensTo(elementOf(getRhs()), elementOf(*this)) }],
                "needs a result of float32 or float64, and factors that it holds exactly">],
    [Oblea_StepOfItsOwn]> {
  let summary = "[..., m, k] by [..., k, n], with equal leading axes";
  let description = [{
    It works in the result's type, to which it widens narrower operands. In `sequential` order it
    rounds each product, and folds them in order of k. A zero in a `chained` operand adds nothing
    to the sum, even against an infinity or a NaN.
  }];
  let arguments = (ins Oblea_Tensor:$lhs, Oblea_Tensor:$rhs, Oblea_SumOrderAttr:$order,
                       DefaultValuedAttr<Oblea_Chained, "Chained::None">:$chained,
                       Oblea_Lengths:$lengths);
}

// Routines.

class Oblea_Routine<string mnemonic, string format, list<Oblea_Check> checks>
    : Oblea_Node<mnemonic, format, checks, [Oblea_IsRoutine, Oblea_StepOfItsOwn]>;

def Oblea_IndexesSource : Oblea_Check<[{
    agreeOffAxis(getSource(), *this, getAxis()) &&
    (shapeOf(getIndices()) == shapeOf(getSource()) ||
     shapeOf(getIndices()) == shapeOf(getSource()).slice(getAxis(), 1)) }],
  "needs one index per source element, or a vector of one per position on the axis">;
def Oblea_KeepsBase : Oblea_Check<[{
    getBase().getType() == getType() && elementOf(getSource()) == elementOf(*this) }],
  "keeps the type of its base">;

def Oblea_ScatterAddOp : Oblea_Routine<"scatter_add", "$source `axis` $axis `at` $indices", [
    Oblea_IndexesSource, Oblea_KeepsElement, Oblea_IsWide]> {
  let summary = "the transpose of gather: adds the source into zeros, in order";
  let arguments = (ins Oblea_Tensor:$source, StaticShapeTensorOf<[I64]>:$indices, Oblea_Integer:$axis);
}

def Oblea_ScatterIntoOp : Oblea_Routine<"scatter_into", "$base `with` $source `axis` $axis `at` $indices", [
    Oblea_IndexesSource, Oblea_KeepsBase, Oblea_IsWide]> {
  let summary = "its base plus a `scatter_add`";
  let description = [{ Where nothing needs `base` afterwards, this costs only what `source` holds. }];
  let arguments = (ins Oblea_Tensor:$base, Oblea_Tensor:$source, StaticShapeTensorOf<[I64]>:$indices,
                       Oblea_Integer:$axis);
}

def Oblea_ScatterOp : Oblea_Routine<"scatter", "$base `with` $source `axis` $axis `at` $indices", [
    Oblea_IndexesSource, Oblea_KeepsBase]> {
  let summary = "its base with the source's elements at the indices; of those at one index, the last";
  let description = [{ Where nothing needs `base` afterwards, this costs only what `source` holds. }];
  let arguments = (ins Oblea_Tensor:$base, Oblea_Tensor:$source, StaticShapeTensorOf<[I64]>:$indices,
                       Oblea_Integer:$axis);
}

def Oblea_ConcatOp : Oblea_Routine<"concat", "`axis` $axis `(` $pieces `)`", [
    Oblea_Check<[{ llvm::all_of(getPieces(), [&](Value piece) {
                     return agreeOffAxis(piece, *this, getAxis()) && elementOf(piece) == elementOf(*this);
                   }) }],
                "needs pieces that differ only on its axis">,
    Oblea_Check<[{ !getPieces().empty() && shapeOf(*this)[getAxis()] ==
                       llvm::sum_of(llvm::map_range(getPieces(), [&](Value piece) {
                         return shapeOf(piece)[getAxis()];
                       })) }],
                "needs pieces that add up to the result">]> {
  let summary = "joins tensors along an axis";
  let arguments = (ins Variadic<Oblea_Tensor>:$pieces, Oblea_Integer:$axis);
}

def Oblea_ScanOp : Oblea_Routine<"scan", "$source `axis` $axis (`reverse` $reverse^)?", [
    Oblea_Check<"getSource().getType() == getType() && hasAxis(*this, getAxis())",
                "needs an axis of its source, whose type it keeps">,
    Oblea_IsWide]> {
  let summary = "running sums along an axis";
  let arguments = (ins Oblea_Tensor:$source, Oblea_Integer:$axis, UnitAttr:$reverse);
}

def Oblea_ArgsortOp : Oblea_Routine<"argsort", "$source `axis` $axis", [
    Oblea_Check<"shapeOf(getSource()) == shapeOf(*this) && hasAxis(*this, getAxis())",
                "needs an axis of its source, whose shape it keeps">,
    Oblea_Check<"elementOf(*this).isInteger(64)", "gives positions of int64">, Oblea_IsWide]> {
  let summary = "the stable sorting order along an axis, with NaN last";
  let arguments = (ins Oblea_Tensor:$source, Oblea_Integer:$axis);
}

def Oblea_SortOp : Oblea_Routine<"sort", "$source `axis` $axis", [
    Oblea_Check<"getSource().getType() == getType() && hasAxis(*this, getAxis())",
                "needs an axis of its source, whose type it keeps">,
    Oblea_IsWide]> {
  let summary = "the elements in the order that `argsort` gives, for a CPU";
  let arguments = (ins Oblea_Tensor:$source, Oblea_Integer:$axis);
}

def Oblea_RunsOp : Oblea_Routine<"runs", "$counts", [
    Oblea_Check<[{ rankOf(*this) > 0 && agreeOffAxis(getCounts(), *this, rankOf(*this) - 1) &&
                   sizeOf(getCounts()) > 0 }],
                "needs some counts for each of its rows">,
    Oblea_Check<"elementOf(*this).isInteger(64)", "gives positions of int64">]> {
  let summary = "each position along the last axis, as often as its count says";
  let description = [{
    A negative count is 0. Runs that do not fit are cut off, and the last position fills what they leave.
  }];
  let arguments = (ins StaticShapeTensorOf<[I1, I64]>:$counts);
}

def Oblea_MatrixOp : Oblea_Routine<"matrix", "$routine `(` $inputs `)`", [
    Oblea_Check<[{ rankOf(*this) >= 2 && !getInputs().empty() &&
                   llvm::all_of(getInputs(), [&](::mlir::Value input) {
                     return rankOf(input) == rankOf(*this) && elementOf(input) == elementOf(*this) &&
                            shapeOf(input).drop_back(2) == shapeOf(*this).drop_back(2);
                   }) }],
                "needs stacks of matrices that agree in their leading axes and their element type">,
    Oblea_Check<"elementOf(*this).isF32() || elementOf(*this).isF64()", "needs float32 or float64">]> {
  let summary = "a factorization or a transform of each matrix in a stack";
  let description = [{
    `runtime/numeric/Routines.h` lists the routines, and how each packs its results into one matrix.
    It has no derivative, so the library gives each a `@Pullback`.
  }];
  let arguments = (ins StrAttr:$routine, Variadic<Oblea_Tensor>:$inputs);
}

def Oblea_UpdateOp : Oblea_Routine<"update", "$base `with` $part `at` ` ` `(` $starts `)`", [
    Oblea_Check<[{ getBase().getType() == getType() && rankOf(getPart()) == rankOf(*this) &&
                   llvm::equal(shapeOf(getPart()), shapeOf(*this), std::less_equal()) &&
                   elementOf(getPart()) == elementOf(*this) }],
                "needs a part that fits into its base, whose type it keeps">,
    Oblea_Check<"partialAxes(shapeOf(getPart()), shapeOf(*this)).size() == getStarts().size()",
                "needs a start for each axis on which the part is shorter">]> {
  let summary = "a tensor with a part in place of one window, which must lie inside it";
  let description = [{ Where nothing needs `base` afterwards, this costs only what `part` holds. }];
  let arguments = (ins Oblea_Tensor:$base, Oblea_Tensor:$part, Variadic<0DTensorOf<[I64]>>:$starts);
}

// The ops below are requests and markers. The `oblea-grad` pass removes them all.

def Oblea_VariableOp : Oblea_Op<"variable", [Pure, SameOperandsAndResultType, Oblea_HasRules]> {
  let summary = "its operand under a fresh identity, to differentiate or batch with respect to";
  let arguments = (ins Oblea_Tensor:$source, I64Attr:$identity);
  let results = (outs Oblea_Tensor:$result);
  let assemblyFormat = "$identity `=` $source attr-dict `:` type($result)";
}

def Oblea_DetachOp : Oblea_Op<"detach", [Pure, SameOperandsAndResultType, Oblea_HasRules]> {
  let summary = "its operand, through which no gradient flows";
  let description = [{ A `depth` other than 0 lets through the gradients that are nested deeper. }];
  let arguments = (ins Oblea_Tensor:$source, DefaultValuedAttr<I64Attr, "0">:$depth);
  let results = (outs Oblea_Tensor:$result);
  let assemblyFormat = "$source attr-dict `:` type($result)";
}

def Oblea_SlopeOp : Oblea_Node<"slope", "$value `of` $source `is` $slope", [
    Oblea_Check<[{ getValue().getType() == getType() && getSlope().getType() == getSource().getType() &&
                   broadcastsTo(shapeOf(*this), shapeOf(getSource())) }],
                "needs a slope for each element of its source">]> {
  let summary = "a value with a declared derivative";
  let description = [{
    The result is `value`, taken as a function of `source` alone, to whose shape it broadcasts.
    `slope` holds the partial derivative for each element of `source`, and is differentiated in turn.
  }];
  let arguments = (ins Oblea_Tensor:$value, Oblea_Tensor:$source,
                       Oblea_Tensor:$slope);
}

def Oblea_CustomOp : Oblea_Op<"custom", [Pure, IsolatedFromAbove, SingleBlock, Oblea_HasRules]> {
  let summary = "values with a pullback of the program's own";
  let description = [{
    The results are the first `inputs`, taken as functions of the next ones, the *sources*, alone.
    The body takes the results, their gradients, and the inputs after the sources. It gives the
    gradient of each source.
  }];
  let arguments = (ins Variadic<Oblea_Tensor>:$inputs);
  let results = (outs Variadic<Oblea_Tensor>:$results);
  let regions = (region SizedRegion<1>:$region);
  let assemblyFormat = "`(` $inputs `)` `:` functional-type(operands, results) $region attr-dict";
  let extraClassDeclaration = [{
    unsigned countSources() { return getBody()->getTerminator()->getNumOperands(); }
    ::mlir::OperandRange getValues() { return getInputs().take_front(getNumResults()); }
    ::mlir::OperandRange getSources() { return getInputs().slice(getNumResults(), countSources()); }
    ::mlir::OperandRange getOthers() { return getInputs().drop_front(getNumResults() + countSources()); }
  }];
  let hasRegionVerifier = 1;
}

def Oblea_TangentOp : Oblea_Op<"tangent", [Pure, AttrSizedOperandSegments]> {
  let summary = "the values, and then their derivatives as each variable moves in its direction";
  let description = [{ `depth` is as for `oblea.gradient`. }];
  let arguments = (ins Variadic<Oblea_Tensor>:$values, Variadic<Oblea_Tensor>:$variables,
                       Variadic<Oblea_Tensor>:$directions, DefaultValuedAttr<I64Attr, "1">:$depth);
  let results = (outs Variadic<Oblea_Tensor>:$results);
  let assemblyFormat = [{
    `(` $values `:` type($values) `)` `for` `(` $variables `:` type($variables) `)`
    `along` `(` $directions `:` type($directions) `)` attr-dict `->` type(results)
  }];
  let hasVerifier = 1;
}

def Oblea_GradientOp : Oblea_Op<"gradient", [Pure]> {
  let summary = "the gradients of a scalar with respect to variables";
  let description = [{ `depth` counts the derivatives that were open, this one included. }];
  let arguments = (ins 0DTensorOf<[AnyFloat]>:$value, Variadic<Oblea_Tensor>:$variables,
                       DefaultValuedAttr<I64Attr, "1">:$depth);
  let results = (outs Variadic<Oblea_Tensor>:$results);
  let assemblyFormat = "$value `for` `(` $variables `)` attr-dict `:` functional-type(operands, results)";
  let hasVerifier = 1;
}

def Oblea_BatchOp : Oblea_Op<"batch", [Pure]> {
  let summary = "the values, with each of `items` in place of a scalar variable, on a new first axis";
  let arguments = (ins Oblea_Tensor:$variable, Oblea_Tensor:$items,
                       Variadic<Oblea_Tensor>:$values);
  let results = (outs Variadic<Oblea_Tensor>:$results);
  let assemblyFormat =
      "`(` $values `)` `for` $variable `in` $items attr-dict `:` functional-type(operands, results)";
  let hasVerifier = 1;
}
