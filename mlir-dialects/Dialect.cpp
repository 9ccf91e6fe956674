#include "mlir-dialects/Dialect.h"

#include "mlir/IR/DialectImplementation.h"
#include "llvm/ADT/TypeSwitch.h"

namespace oblea::ir {
namespace {

// For the parameters of attributes.

mlir::FailureOr<StringRef> parseWord(mlir::AsmParser &parser) {
  StringRef word;
  if (parser.parseKeyword(&word))
    return failure();
  return word;
}

template <typename Item> void printList(mlir::AsmPrinter &printer, ArrayRef<Item> items) {
  printer << '[';
  llvm::interleaveComma(items, printer);
  printer << ']';
}

template <typename Item> mlir::FailureOr<SmallVector<Item>> parseList(mlir::AsmParser &parser) {
  SmallVector<Item> items;
  auto parseItem = [&]() -> mlir::ParseResult {
    mlir::FailureOr<Item> item = mlir::FieldParser<Item>::parse(parser);
    if (succeeded(item))
      items.push_back(*item);
    return success(succeeded(item));
  };
  if (parser.parseCommaSeparatedList(mlir::AsmParser::Delimiter::Square, parseItem))
    return failure();
  return items;
}

/// A policy's answers are long, so a dump has each once, at its top.
struct Aliases : mlir::OpAsmDialectInterface {
  using OpAsmDialectInterface::OpAsmDialectInterface;

  AliasResult getAlias(mlir::Attribute attribute, llvm::raw_ostream &out) const override {
    if (!isa<PrecisionAttr>(attribute))
      return AliasResult::NoAlias;
    out << precisionName;
    return AliasResult::FinalAlias;
  }
};

} // namespace
} // namespace oblea::ir

#include "mlir-dialects/Dialect.cpp.inc"
#include "mlir-dialects/Enums.cpp.inc"
#define GET_TYPEDEF_CLASSES
#include "mlir-dialects/Types.cpp.inc"
#define GET_ATTRDEF_CLASSES
#include "mlir-dialects/Attributes.cpp.inc"

void oblea::ir::ObleaDialect::initialize() {
  addTypes<
#define GET_TYPEDEF_LIST
#include "mlir-dialects/Types.cpp.inc"
      >();
  addAttributes<
#define GET_ATTRDEF_LIST
#include "mlir-dialects/Attributes.cpp.inc"
      >();
  addOps();
  addInterfaces<Aliases>();
}
