#include "jit/cache/Fingerprint.h"

#include "mlir/IR/AsmState.h"
#include "llvm/Support/LEB128.h"

namespace oblea {
namespace {

/// Ops are of one form if only their operands, successors, regions and locations differ.
struct SameForm : llvm::DenseMapInfo<Operation *> {
  static unsigned getHashValue(Operation *op) {
    return llvm::hash_combine(op->getName(), op->getRawDictionaryAttrs(), op->hashProperties(),
                              op->getNumResults() ? op->getResult(0).getType() : Type());
  }
  static bool isEqual(Operation *left, Operation *right) {
    for (Operation *marker : {getEmptyKey(), getTombstoneKey()})
      if (left == marker || right == marker)
        return left == right;
    return left->getName() == right->getName() &&
           left->getRawDictionaryAttrs() == right->getRawDictionaryAttrs() &&
           llvm::equal(left->getResultTypes(), right->getResultTypes()) &&
           left->getName().compareOpProperties(left->getPropertiesStorage(),
                                               right->getPropertiesStorage());
  }
};

/// Numbers everything in the order in which it comes up, and spells it out only then.
class Writer {
public:
  Writer(mlir::MLIRContext *context, std::string &bytes) : out(bytes), printing(context) {}

  void write(Operation &op) {
    if (isNew(forms, &op))
      writeForm(op);
    for (Value result : op.getResults())
      isNew(places, result.getAsOpaquePointer());
    write(op.getNumOperands());
    for (Value operand : op.getOperands())
      isNew(places, operand.getAsOpaquePointer());
    write(op.getNumSuccessors());
    for (mlir::Block *successor : op.getSuccessors())
      isNew(places, successor);
    write(op.getNumRegions());
    for (mlir::Region &region : op.getRegions()) {
      write(region.getBlocks().size());
      for (mlir::Block &block : region)
        write(block);
    }
  }

private:
  void write(uint64_t number) { llvm::encodeULEB128(number, out); }

  /// Writes the thing's number.
  bool isNew(auto &numbers, auto *thing) {
    auto [entry, fresh] = numbers.try_emplace(thing, numbers.size());
    write(entry->second);
    return fresh;
  }

  /// A type or an attribute, whose text has no zero byte.
  void spell(auto item) {
    if (!isNew(items, item.getAsOpaquePointer()))
      return;
    if (item)
      item.print(out, printing);
    out << '\0';
  }

  void writeAttributes(mlir::Attribute all) {
    auto dictionary = llvm::dyn_cast_or_null<mlir::DictionaryAttr>(all);
    write(dictionary ? dictionary.size() + 1 : 0);
    if (!dictionary)
      return spell(all);
    for (mlir::NamedAttribute attribute : dictionary) {
      spell(attribute.getName());
      spell(attribute.getValue());
    }
  }

  void writeForm(Operation &op) {
    spell(op.getName().getIdentifier());
    writeAttributes(op.getRawDictionaryAttrs());
    writeAttributes(op.getPropertiesAsAttribute());
    write(op.getNumResults());
    for (Type type : op.getResultTypes())
      spell(type);
  }

  void write(mlir::Block &block) {
    isNew(places, &block);
    write(block.getNumArguments());
    for (Value argument : block.getArguments()) {
      isNew(places, argument.getAsOpaquePointer());
      spell(argument.getType());
    }
    write(block.getOperations().size());
    for (Operation &op : block)
      write(op);
  }

  llvm::raw_string_ostream out;
  mlir::AsmState printing;
  DenseMap<Operation *, unsigned, SameForm> forms;
  /// Values and blocks.
  DenseMap<const void *, unsigned> places;
  /// Types and attributes.
  DenseMap<const void *, unsigned> items;
};

} // namespace

std::string fingerprintOf(mlir::ModuleOp module) {
  std::string bytes;
  Writer(module.getContext(), bytes).write(*module.getOperation());
  return bytes;
}

} // namespace oblea
