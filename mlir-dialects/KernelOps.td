include "mlir-dialects/Dialect.td"

def Oblea_KernelOp : Oblea_Op<"kernel", [Pure, IsolatedFromAbove, NoTerminator, SingleBlock]> {
  let summary = "one pass over a domain, for any target";
  let description = [{
    The body is scalar code for one point of `extents`. The last axis holds the *columns*, the first
    `groups` axes the *groups*, and those between the *rows*. Where and how often each op runs follows
    from what it depends on (see `KernelStages`). Operands and results are flat buffers.

    `limits` names, for each axis, the input that says how much of it to go through, or -1.
    `sumColumns` is there if the columns are several axes of a value that is reduced down its rows. It is
    the extent of the last of them, which decides the order of sums.
  }];
  let arguments = (ins Variadic<Oblea_Tensor>:$inputs, DenseI64ArrayAttr:$extents,
                       I64Attr:$groups, StrAttr:$boundary, OptionalAttr<DenseI64ArrayAttr>:$limits,
                       OptionalAttr<I64Attr>:$sumColumns);
  let results = (outs Variadic<Oblea_Tensor>:$results);
  let regions = (region SizedRegion<1>:$region);
  let assemblyFormat = [{
    `(` $inputs `)` `over` $extents `groups` $groups (`within` $limits^)? `because` $boundary
    attr-dict-with-keyword `:` functional-type($inputs, $results) $region
  }];
  let hasVerifier = 1;
}

class Oblea_KernelPart<string mnemonic, list<Trait> traits = []>
    : Oblea_Op<mnemonic, traits # [HasParent<"KernelOp">]>;

def Oblea_IndexOp : Oblea_KernelPart<"index"> {
  let summary = "offset plus the sum of each coordinate times its stride";
  let arguments = (ins DenseI64ArrayAttr:$strides, I64Attr:$offset);
  let results = (outs I64:$result);
  let assemblyFormat = "$strides `+` $offset attr-dict";
}

def Oblea_LoadOp : Oblea_KernelPart<"load", [AttrSizedOperandSegments]> {
  let summary = "an input's element at such an index plus `shift`; zero where `guard` is false";
  let arguments = (ins I64Attr:$input, DenseI64ArrayAttr:$strides, I64Attr:$offset,
                       Optional<I64>:$shift, Optional<I1>:$guard);
  let results = (outs AnyType:$result);
  let assemblyFormat = [{
    $input `at` $strides `+` $offset (`shift` $shift^)? (`if` $guard^)? attr-dict `:` type($result)
  }];
}

def Oblea_StoreOp : Oblea_KernelPart<"store"> {
  let summary = "writes a result's element";
  let arguments = (ins AnyType:$value, I64Attr:$output, DenseI64ArrayAttr:$strides);
  let assemblyFormat = "$value `to` $output `at` $strides attr-dict `:` type($value)";
}

def Oblea_AccumulateOp : Oblea_KernelPart<"accumulate"> {
  let summary = "reduces a value along its row, down its group's rows, or over the whole domain";
  let arguments = (ins Oblea_ReduceKind:$kind, Oblea_Extent:$extent, AnyType:$value,
                       Oblea_SumOrderAttr:$order);
  let results = (outs AnyType:$result);
  let assemblyFormat = [{
    $kind $extent $value (`order` $order^)? attr-dict `:` functional-type($value, $result)
  }];
}

def Oblea_ProductOp : Oblea_KernelPart<"product", [Oblea_StepOfItsOwn]> {
  let summary = "this point's element of the matrix product of the first two inputs";
  let description = [{
    `shape` is [batch..., m, n, k]. Each operand's layout is its offset, its batch strides, and its
    row and column strides. The rest of the kernel is the product's epilogue. `limits` are as the
    kernel's, for the axes of `shape`.

    `jumps` lets a side of a matrix be several axes of what it reads. Each is three numbers: the side
    (the rows and columns of the first operand, then of the second), a count, and how much further
    the position moves after each so many elements.

    `pads` makes elements zero. Each is five numbers: the operand, an extent, and the offset and the
    two strides of a coordinate, which must be from 0 up to that extent for an element to be read.
    The coordinates' sides are numbered on from 4, for `jumps`.
  }];
  let arguments = (ins DenseI64ArrayAttr:$shape, DenseI64ArrayAttr:$lhs, DenseI64ArrayAttr:$rhs,
                       Oblea_SumOrderAttr:$order,
                       DefaultValuedAttr<Oblea_Chained, "Chained::None">:$chained,
                       OptionalAttr<DenseI64ArrayAttr>:$limits,
                       OptionalAttr<DenseI64ArrayAttr>:$jumps, OptionalAttr<DenseI64ArrayAttr>:$pads);
  let results = (outs AnyFloat:$result);
  let assemblyFormat = [{
    $shape `of` $lhs `by` $rhs (`jumps` $jumps^)? (`pads` $pads^)?
    (`order` $order^)? (`chained` $chained^)?
    (`within` $limits^)? attr-dict `:` type($result)
  }];
}
