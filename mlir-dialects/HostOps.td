include "mlir-dialects/Dialect.td"

// Host code is structured: each region is one block, which `return`, `break` and `continue` may
// leave early. Reference counting is implicit.

def Oblea_UsesSymbols : DeclareOpInterfaceMethods<SymbolUserOpInterface>;

def Oblea_FuncOp : Oblea_Op<"func", [Symbol, IsolatedFromAbove, NoTerminator, SingleBlock]> {
  let summary = "a function";
  let description = [{
    `display` is its name in messages. `library` marks one that is not the user's, and `not_alone`
    bars it from being all that a fused body does. The library's loops are mostly over shapes, so
    those with a known count unroll, unless it `keeps_loops`. If it also `bounds_memory`, even a
    short one stays a loop where unrolling would keep all rounds' values. The `role` of a lambda
    that only names another function is `reference`.
  }];
  let arguments = (ins SymbolNameAttr:$sym_name, TypeAttrOf<FunctionType>:$type, StrAttr:$display,
                       UnitAttr:$library, UnitAttr:$not_alone, UnitAttr:$keeps_loops,
                       UnitAttr:$bounds_memory,
                       DefaultValuedAttr<Oblea_FunctionRole, "FunctionRole::Plain">:$role);
  let regions = (region SizedRegion<1>:$region);
  let assemblyFormat = "$sym_name $display (`role` $role^)? `:` $type attr-dict-with-keyword $region";
  let hasVerifier = 1;
}

def Oblea_TransformOp : Oblea_Op<"transform", [Symbol, Oblea_UsesSymbols]> {
  let summary = "a function that is another one, transformed";
  let description = [{
    The first `bound` parameters are captures or `this`, which transforms pass through. `operand` is
    a derivative's N or GradAll's K. `eager` marks a library operation: one plan when host code calls it.
    One that an annotation asked for has the name of the function that it `annotates`. `of_gradient`
    says that the target gives a `GradResult`, whose `grads` is the value to differentiate.
    `vmapAxes` has `axes`: an integer for each parameter that is mapped, and `unit` for the others.
    `pullback` has a `rule`, which takes the target's parameters, its result and that one's gradient.
  }];
  let arguments = (ins SymbolNameAttr:$sym_name, TypeAttrOf<FunctionType>:$type,
                       Oblea_TransformKind:$kind, FlatSymbolRefAttr:$target, I64Attr:$bound,
                       I64Attr:$operand, OptionalAttr<StrAttr>:$annotates, UnitAttr:$of_gradient,
                       OptionalAttr<ArrayAttr>:$axes, OptionalAttr<FlatSymbolRefAttr>:$rule);
  let assemblyFormat = "$sym_name `=` $kind $target `:` $type attr-dict";
}

def Oblea_EntryOp : Oblea_Op<"entry", [Oblea_UsesSymbols]> {
  let summary = "asks for a call to be planned, on tensors of these shapes and scalars of value 1";
  let arguments = (ins FlatSymbolRefAttr:$callee,
                       TypedArrayAttrBase<DenseI64ArrayAttr, "shapes">:$shapes);
  let assemblyFormat = "$callee $shapes attr-dict";
}

def Oblea_ClassOp : Oblea_Op<"class", [Symbol, Oblea_UsesSymbols]> {
  let summary = "the fields and methods of a class";
  let description = [{
    Inherited fields come first, `methods` maps every selector to its function, and `supertypes`
    lists every class and interface that it is an instance of. A function value
    is an instance of a class that is marked `closure`, with the captures as its fields and one
    method, `apply`. Static fields are the one instance of a class with an `initializer`.
  }];
  let arguments = (ins SymbolNameAttr:$sym_name, StrAttr:$display, StrArrayAttr:$field_names,
                       TypeArrayAttr:$field_types, DenseBoolArrayAttr:$frozen,
                       DictionaryAttr:$methods, StrArrayAttr:$supertypes, UnitAttr:$closure,
                       OptionalAttr<FlatSymbolRefAttr>:$initializer);
  let assemblyFormat = "$sym_name $display attr-dict";
  let hasVerifier = 1;
}

def Oblea_CallOp : Oblea_Op<"call", [Oblea_UsesSymbols]> {
  let summary = "calls a function or a transform";
  let arguments = (ins FlatSymbolRefAttr:$callee, Variadic<AnyType>:$inputs);
  let results = (outs Optional<AnyType>:$result);
  let assemblyFormat = "$callee `(` $inputs `)` attr-dict `:` functional-type($inputs, results)";
}

def Oblea_DispatchOp : Oblea_Op<"dispatch"> {
  let summary = "calls a method of the first operand's run-time class";
  let arguments = (ins StrAttr:$selector, Variadic<AnyType>:$inputs);
  let results = (outs Optional<AnyType>:$result);
  let assemblyFormat = "$selector `(` $inputs `)` attr-dict `:` functional-type($inputs, results)";
}

def Oblea_BuiltinOp : Oblea_Op<"builtin"> {
  let summary = "calls a function that the runtime or the specializer implements";
  let description = [{
    `effect` names what bars it from transformed functions, such as printing.
  }];
  let arguments = (ins StrAttr:$builtin, Variadic<AnyType>:$inputs, OptionalAttr<StrAttr>:$effect);
  let results = (outs Optional<AnyType>:$result);
  let assemblyFormat = "$builtin `(` $inputs `)` attr-dict `:` functional-type($inputs, results)";
}

def Oblea_ReturnOp : Oblea_Op<"return"> {
  let summary = "leaves the function";
  let arguments = (ins Optional<AnyType>:$value);
  let assemblyFormat = "attr-dict (`(` $value^ `:` type($value) `)`)?";
  let hasVerifier = 1;
}

def Oblea_VarOp : Oblea_Op<"var"> {
  let summary = "declares a variable, which is zero and lives to the end of its block";
  let results = (outs Oblea_VarType:$result);
  let assemblyFormat = "attr-dict `:` qualified(type($result))";
}

class Oblea_HoldsContent<string value> : TypesMatchWith<"the value has the variable's type",
    "var", value, "::llvm::cast<VarType>($_self).getContent()">;

def Oblea_ReadOp : Oblea_Op<"read", [Oblea_HoldsContent<"result">]> {
  let summary = "reads a variable; with `take`, also lets go of its object";
  let arguments = (ins Oblea_VarType:$var, UnitAttr:$take);
  let results = (outs AnyType:$result);
  let assemblyFormat = "(`take` $take^)? $var attr-dict `:` qualified(type($var))";
}

def Oblea_WriteOp : Oblea_Op<"write", [Oblea_HoldsContent<"value">]> {
  let summary = "assigns to a variable";
  let arguments = (ins Oblea_VarType:$var, AnyType:$value);
  let assemblyFormat = "$var `=` $value attr-dict `:` qualified(type($var))";
}

def Oblea_ScopeOp : Oblea_Op<"scope", [NoTerminator, SingleBlock]> {
  let summary = "a block, at whose end its variables are released";
  let regions = (region SizedRegion<1>:$region);
  let assemblyFormat = "attr-dict-with-keyword $region";
}

def Oblea_IfOp : Oblea_Op<"if", [NoTerminator, SingleBlock]> {
  let summary = "a branch";
  let arguments = (ins I1:$condition);
  let regions = (region SizedRegion<1>:$then_region, SizedRegion<1>:$else_region);
  let assemblyFormat = "$condition attr-dict-with-keyword $then_region `else` $else_region";
}

def Oblea_LoopOp : Oblea_Op<"loop", [NoTerminator, SingleBlock]> {
  let summary = "repeats test, body and step; with `body_first`, skips the first test";
  let arguments = (ins UnitAttr:$body_first);
  let regions = (region SizedRegion<1>:$test, SizedRegion<1>:$action, SizedRegion<1>:$step);
  let assemblyFormat = "attr-dict-with-keyword $test `do` $action `step` $step";
  let hasVerifier = 1;
}

def Oblea_TryOp : Oblea_Op<"try", [NoTerminator, SingleBlock]> {
  let summary = "runs its body, and the handler if that fails";
  let description = [{ An interrupt and an exit go past the handler. }];
  let regions = (region SizedRegion<1>:$attempt, SizedRegion<1>:$handler);
  let assemblyFormat = "attr-dict-with-keyword $attempt `catch` $handler";
}

def Oblea_ConditionOp : Oblea_Op<"condition", [HasParent<"LoopOp">]> {
  let summary = "ends a loop's test";
  let arguments = (ins I1:$condition);
  let assemblyFormat = "$condition attr-dict";
}

def Oblea_BreakOp : Oblea_Op<"break"> {
  let summary = "leaves the innermost loop";
  let assemblyFormat = "attr-dict";
  let hasVerifier = 1;
}

def Oblea_ContinueOp : Oblea_Op<"continue"> {
  let summary = "goes on to the innermost loop's step";
  let assemblyFormat = "attr-dict";
  let hasVerifier = 1;
}

def Oblea_NewOp : Oblea_Op<"new", [Oblea_UsesSymbols]> {
  let summary = "creates an object, whose leading fields are the operands and the others zero";
  let description = [{ A closure without captures is a constant, and allocates nothing. }];
  let arguments = (ins FlatSymbolRefAttr:$of, Variadic<AnyType>:$fields);
  let results = (outs AnyType:$result);
  let assemblyFormat = "$of `(` $fields `)` attr-dict `:` functional-type($fields, $result)";
}

def Oblea_StaticsOp : Oblea_Op<"statics", [Oblea_UsesSymbols]> {
  let summary = "the object that holds a class's static fields, initialized at its first use";
  let arguments = (ins FlatSymbolRefAttr:$of);
  let results = (outs Oblea_ObjectType:$result);
  let assemblyFormat = "$of attr-dict `:` qualified(type($result))";
}

def Oblea_GetOp : Oblea_Op<"get"> {
  let summary = "reads a field";
  let arguments = (ins AnyType:$object, I64Attr:$field);
  let results = (outs AnyType:$result);
  let assemblyFormat = "$object `[` $field `]` attr-dict `:` type($object) `to` type($result)";
}

def Oblea_SetOp : Oblea_Op<"set"> {
  let summary = "writes a field";
  let arguments = (ins AnyType:$object, I64Attr:$field, AnyType:$value);
  let assemblyFormat =
      "$object `[` $field `]` `=` $value attr-dict `:` type($object) `,` type($value)";
}

def Oblea_RetypeOp : Oblea_Op<"retype"> {
  let summary = "the same reference under another static type; fails on null if `non_null`";
  let arguments = (ins AnyType:$object, UnitAttr:$non_null);
  let results = (outs AnyType:$result);
  let assemblyFormat = "$object attr-dict `:` type($object) `to` type($result)";
}

def Oblea_SameOp : Oblea_Op<"same"> {
  let summary = "whether two references are one";
  let arguments = (ins AnyType:$lhs, AnyType:$rhs);
  let results = (outs I1:$result);
  let assemblyFormat = "$lhs `,` $rhs attr-dict `:` type($lhs) `,` type($rhs)";
}

def Oblea_NewArrayOp : Oblea_Op<"new_array"> {
  let summary = "creates an array of zeros, or of constant `items`";
  let arguments = (ins I64:$count, OptionalAttr<ElementsAttr>:$items);
  let results = (outs Oblea_ArrayType:$result);
  let assemblyFormat = "$count attr-dict `:` qualified(type($result))";
}

def Oblea_CountOp : Oblea_Op<"count"> {
  let summary = "an array's length";
  let arguments = (ins Oblea_ArrayType:$array);
  let results = (outs I64:$result);
  let assemblyFormat = "$array attr-dict `:` qualified(type($array))";
}

class Oblea_HoldsItem<string value> : TypesMatchWith<"the value has the array's item type",
    "array", value, "::llvm::cast<ArrayType>($_self).getItem()">;

def Oblea_ItemOp : Oblea_Op<"item", [Oblea_HoldsItem<"result">]> {
  let summary = "reads an item, checking the index";
  let arguments = (ins Oblea_ArrayType:$array, I64:$index);
  let results = (outs AnyType:$result);
  let assemblyFormat = "$array `[` $index `]` attr-dict `:` qualified(type($array))";
}

def Oblea_SetItemOp : Oblea_Op<"set_item", [Oblea_HoldsItem<"value">]> {
  let summary = "writes an item, checking the index";
  let arguments = (ins Oblea_ArrayType:$array, I64:$index, AnyType:$value);
  let assemblyFormat = "$array `[` $index `]` `=` $value attr-dict `:` qualified(type($array))";
}
