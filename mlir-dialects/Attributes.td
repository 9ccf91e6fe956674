#ifndef OBLEA_ATTRIBUTES
#define OBLEA_ATTRIBUTES

include "mlir-dialects/Dialect.td"

class Oblea_Attr<string name, string attrMnemonic> : AttrDef<Oblea_Dialect, name> {
  let mnemonic = attrMnemonic;
}

// A value of one of the runtime's enumerations, by its word in runtime/plan/Names.h.
def Oblea_Word : StringRefParameter<"a keyword"> {
  let printer = "$_printer << $_self";
  let parser = "parseWord($_parser)";
}

class Oblea_Int<int default = 0> : DefaultValuedParameter<"int64_t", !cast<string>(default)>;
def Oblea_Flag : DefaultValuedParameter<"bool", "false">;
class Oblea_List<string item> : OptionalArrayRefParameter<item> {
  let printer = "printList($_printer, $_self)";
  let parser = "parseList<" # item # ">($_parser)";
}

def Oblea_InputAttr : Oblea_Attr<"Input", "input"> {
  let summary = "where an input of a DAG lies";
  let description = [{
    `argument N` is the tensor or array with that number in the call's signature, `operand N` a
    slot of the prologue, and `constant N` a table that `holds` its elements. Without `strides` it
    is row-major. An argument that may overlap an earlier one `shares` that one's memory.
  }];
  let parameters = (ins Oblea_Word:$kind, "int64_t":$where, Oblea_List<"int64_t">:$strides,
                        Oblea_Int<-1>:$shares, OptionalParameter<"::mlir::DenseArrayAttr">:$table);
  let assemblyFormat = "$kind $where (`strides` $strides^)? (`shares` $shares^)? (`holds` $table^)?";
  let genVerifyDecl = 1;
}

def Oblea_PrecisionAttr : Oblea_Attr<"Precision", "precision"> {
  let summary = "the answers of `Autocast`'s policy for one tensor operation";
  let description = [{
    These list the primitives that work in a half type, and those that are narrow if an operand is.
    The others stay float32. Every node that the operation builds has this as its `precision`, and
    so do their derivatives.
  }];
  let parameters = (ins Oblea_List<"::mlir::StringAttr">:$float16,
                        Oblea_List<"::mlir::StringAttr">:$bfloat16,
                        Oblea_List<"::mlir::StringAttr">:$operands);
  let assemblyFormat = "`<` struct(params) `>`";
}

def Oblea_FormatAttr : Oblea_Attr<"Format", "format"> {
  let summary = "how a message shows a value; the fields are those of `rt::FormatSpec`";
  let parameters = (ins Oblea_Int<>:$align, Oblea_Flag:$plus, Oblea_Flag:$zero_pad,
                        Oblea_Flag:$grouped, Oblea_Int<>:$width, Oblea_Int<-1>:$precision,
                        Oblea_Int<>:$style);
  let assemblyFormat = "`<` struct(params) `>`";
}

def Oblea_InstructionAttr : Oblea_Attr<"Instruction", "instruction"> {
  let summary = "an instruction of a DAG's prologue, which fills the slot of its position";
  let description = [{ See `rt::Instruction`. `statics` names a class's static fields. }];
  let parameters = (ins Oblea_Word:$opcode, "::mlir::Type":$scalar, Oblea_Int<>:$a, Oblea_Int<>:$b,
                        Oblea_Int<>:$c, Oblea_Int<>:$immediate,
                        OptionalParameter<"::mlir::StringAttr">:$statics);
  let assemblyFormat = "$opcode $scalar `<` struct($a, $b, $c, $immediate, $statics) `>`";
  let genVerifyDecl = 1;
}

def Oblea_ValueAttr : Oblea_Attr<"Value", "value"> {
  let summary = "a scalar or an object that a call hands out or stores";
  let description = [{
    See `rt::Node`. `of` names its type, and `outputs` are the outputs of the DAG that fill it or
    that it is read from.
  }];
  let parameters = (ins Oblea_Word:$kind, "::mlir::StringAttr":$of, Oblea_Int<>:$index,
                        Oblea_List<"int32_t">:$children, Oblea_List<"int32_t">:$outputs,
                        Oblea_List<"int64_t">:$extents, Oblea_List<"int64_t">:$strides,
                        Oblea_Flag:$read_only, OptionalParameter<"::mlir::StringAttr">:$text);
  let assemblyFormat = [{
    $kind $of `<` struct($index, $children, $outputs, $extents, $strides, $read_only, $text) `>`
  }];
  let genVerifyDecl = 1;
}

def Oblea_WriteAttr : Oblea_Attr<"Write", "write"> {
  let summary = "stores a value into a field or an item of an object of the signature";
  let parameters = (ins "int64_t":$object, Oblea_Int<>:$index, "int64_t":$value,
                        Oblea_Int<-1>:$index_value);
  let assemblyFormat = "`<` struct(params) `>`";
}

def Oblea_InitializationAttr : Oblea_Attr<"Initialization", "initialization"> {
  let summary = "makes a value the holder of a class's static fields, if another value is true";
  let parameters = (ins "::mlir::StringAttr":$statics, "int64_t":$value, "int64_t":$condition);
  let assemblyFormat = "`<` struct(params) `>`";
}

def Oblea_BufferAttr : Oblea_Attr<"Buffer", "buffer"> {
  let summary = "a range of memory that steps use; see `rt::Buffer`";
  let parameters = (ins Oblea_Word:$kind, "int64_t":$where, "int64_t":$bytes, Oblea_Int<>:$storage);
  let assemblyFormat = "$kind $where `bytes` $bytes (`storage` $storage^)?";
  let genVerifyDecl = 1;
}

def Oblea_StepAttr : Oblea_Attr<"Step", "step"> {
  let summary = "an op's place in a plan";
  let description = [{
    `buffers` numbers those of its operands and then those that it writes. `overwritable` holds
    pairs of positions among them that may be the same memory. Steps count from 0 in the DAG's
    order: this one comes `after` some, and on its `stream` waits for the `events` of some.
  }];
  let parameters = (ins Oblea_List<"int32_t">:$buffers, Oblea_List<"int32_t">:$overwritable,
                        DefaultValuedParameter<"bool", "true">:$launch, Oblea_Int<>:$bytes,
                        Oblea_Int<>:$flops, Oblea_List<"int32_t">:$after, Oblea_Int<>:$stream,
                        Oblea_List<"int32_t">:$events);
  let assemblyFormat = "`<` struct(params) `>`";
}

def Oblea_PlanAttr : Oblea_Attr<"Plan", "plan"> {
  let summary = "what a plan says about the whole DAG";
  let description = [{
    `arena` is a size in bytes. Steps from `first_commit` on may write to arguments. `outputs` gives
    the buffer that holds each output when the steps are done.
  }];
  let parameters = (ins "int64_t":$arena, "int64_t":$first_commit, Oblea_List<"int32_t">:$outputs);
  let assemblyFormat = "`<` struct(params) `>`";
}

class Oblea_AttrList<AttrDef item> : OptionalAttr<TypedArrayAttrBase<item, "a list">>;

#endif
