#ifndef OBLEA_DIALECT
#define OBLEA_DIALECT

include "mlir/IR/AttrTypeBase.td"
include "mlir/IR/BuiltinAttributeInterfaces.td"
include "mlir/IR/EnumAttr.td"
include "mlir/IR/OpBase.td"
include "mlir/IR/SymbolInterfaces.td"
include "mlir/Interfaces/InferTypeOpInterface.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

def Oblea_Dialect : Dialect {
  let name = "oblea";
  let cppNamespace = "::oblea::ir";
  let summary = "Programs, tensor DAGs and kernels";
  let description = [{
    One dialect at three levels. *Host ops* are the checked program. *DAG ops* are one call of a
    transformed function, with static shapes. *Kernel ops* are that DAG after fusion. `oblea.map`
    and `oblea.constant` serve at all three, so scalars and tensors share one arithmetic.

    `i1` is the language's boolean and `ui8` its uint8; the other integers are signed.
  }];
  let useDefaultTypePrinterParser = 1;
  let useDefaultAttributePrinterParser = 1;
  let extraClassDeclaration = "void addOps();";
}

class Oblea_Op<string mnemonic, list<Trait> traits = []> : Op<Oblea_Dialect, mnemonic, traits>;

class Oblea_Type<string name, string typeMnemonic> : TypeDef<Oblea_Dialect, name> {
  let mnemonic = typeMnemonic;
}

def Oblea_StringType : Oblea_Type<"String", "string"> {
  let summary = "a reference to a string";
}

def Oblea_ArrayType : Oblea_Type<"Array", "array"> {
  let summary = "a reference to an array";
  let parameters = (ins "::mlir::Type":$item);
  let assemblyFormat = "`<` $item `>`";
}

def Oblea_HandleType : Oblea_Type<"Handle", "tensor"> {
  let summary = "a reference to a tensor of any shape";
  let parameters = (ins "::mlir::Type":$element);
  let assemblyFormat = "`<` $element `>`";
}

def Oblea_ObjectType : Oblea_Type<"Object", "object"> {
  let summary = "a reference to an instance of a class or an interface";
  let parameters = (ins "::mlir::StringAttr":$symbol);
  let assemblyFormat = "`<` $symbol `>`";
}

def Oblea_VarType : Oblea_Type<"Var", "var"> {
  let summary = "a local variable";
  let parameters = (ins "::mlir::Type":$content);
  let assemblyFormat = "`<` $content `>`";
}

class Oblea_Enum<string name, string summary, list<string> cases>
    : I32EnumAttr<name, summary, !foreach(i, !range(cases), I32EnumAttrCase<
        !toupper(!substr(cases[i], 0, 1)) # !substr(cases[i], 1), i, cases[i]>)> {
  let cppNamespace = "::oblea::ir";
}

def Oblea_ReduceKind : Oblea_Enum<"ReduceKind", "reduction", ["sum", "mean", "prod", "min", "max"]>;

def Oblea_SumOrder : Oblea_Enum<"SumOrder", "the order of a sum's terms", ["blocked", "sequential"]>;
def Oblea_SumOrderAttr : DefaultValuedAttr<Oblea_SumOrder, "SumOrder::Blocked">;

def Oblea_Chained : Oblea_Enum<"Chained", "the operands whose zeros stay zeros in a product",
  ["none", "left", "right", "both"]>;

def Oblea_TransformKind : Oblea_Enum<"TransformKind", "transform",
  ["fuse", "jit", "grad", "gradAll", "jvp", "vjp", "jacobian", "hessian", "vmap", "vmapAxes",
   "noGrad", "pullback", "recompute", "eager", "autocast", "unreached"]>;

def Oblea_FunctionRole : Oblea_Enum<"FunctionRole", "what a function stands for",
  ["plain", "reference", "constructor", "initializer"]>;

def Oblea_Extent : Oblea_Enum<"Extent", "what an accumulator spans", ["row", "column", "total"]>;

def Oblea_ConstantOp : Oblea_Op<"constant", [Pure]> {
  let summary = "a number, a string, or null";
  let description = [{ Without a value, null. In a DAG, the result is a tensor of rank 0. }];
  let arguments = (ins OptionalAttr<AnyAttr>:$value);
  let results = (outs AnyType:$result);
  let assemblyFormat = "(`(` $value^ `)`)? attr-dict `:` type($result)";
  let hasVerifier = 1;
}

// As `I64Attr`, but signed in C++.
def Oblea_Integer : SignlessIntegerAttrBase<I64, "64-bit integer"> {
  let returnType = "int64_t";
  let convertFromStorage = "$_self.getInt()";
}

def Oblea_Scalar : Type<CPred<"::oblea::ir::isScalar($_self)">, "an element type">;
def Oblea_Tensor : StaticShapeTensorOf<[Oblea_Scalar]>;

// `Traits.h` says what these mean.
class Oblea_Trait<string name> : NativeOpTrait<name> { let cppNamespace = "::oblea::ir::trait"; }
def Oblea_HasRules : Oblea_Trait<"HasRules">;
def Oblea_IsView : Oblea_Trait<"IsView">;
def Oblea_IsRoutine : Oblea_Trait<"IsRoutine">;
def Oblea_StepOfItsOwn : Oblea_Trait<"StepOfItsOwn">;
def Oblea_NotPromised : Oblea_Trait<"NotPromised">;

#endif
