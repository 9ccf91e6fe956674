#include "passes/specialize/Texts.h"

#include "runtime/plan/TextWords.h"

namespace oblea::specializer {

/// Each element that a message shows is fetched by every call, whether it fails or not.
constexpr int64_t mostElementsShown = 16;
constexpr size_t mostTextBytes = size_t{16} << 20;

Abstract Texts::newText(Text text) {
  Object *string = heap.newObject(rt::stringType());
  string->text = std::move(text);
  budget.bytes += string->text.bytes();
  return Abstract::reference(string);
}

const Text &Texts::textOf(Object &string) {
  std::string_view given = string.text.pieces[0];
  // The length comes first, so that no word is read past the end.
  for (int64_t word = -1; string.real && rt::isGuardedText(given) && word * 8 < std::ssize(given);
       ++word)
    scalars.pin(scalars.fetch({.opcode = rt::Opcode::Item,
                               .a = string.number,
                               .b = scalars.slotOf(Abstract::constant(word))},
                              rt::wordOfText(given, word)),
                "");
  return string.text;
}

bool Texts::appendText(Text &text, const Abstract &value, const rt::FormatSpec &spec, int depth) {
  auto hole = [&](const Abstract &scalar, const rt::FormatSpec &format) {
    text.values.emplace_back(scalar, format);
    text.pieces.emplace_back();
  };
  if (value.kind < Abstract::Reference) {
    mlir::TypedAttr fixed = value.node ? splatOf(value.node) : nullptr;
    if (fixed || value.kind == Abstract::Constant)
      rt::appendValue(text.pieces.back(), rt::scalarType(value.type),
                      fixed ? ir::toSlot(fixed) : value.bits, spec);
    else
      hole(value, spec);
    return true;
  }
  if (value == Abstract::reference(nullptr)) {
    text.pieces.back() += "null";
    return true;
  }
  Object *object = heap.deref(value);
  if (!object)
    return false;
  if (object->is(TypeInfo::String) && !spec.width) {
    if (text.pieces.back().size() + text.values.size() * entryOverhead + object->text.bytes() >
        mostTextBytes)
      return rt::fail(ErrorCode::Limit,
                      "a transformed function cannot build a string of more than " +
                          std::to_string(mostTextBytes >> 20) + " MiB");
    text.abridged = text.abridged || object->text.abridged;
    text.pieces.back() += textOf(*object).pieces[0];
    for (auto [open, piece] :
         llvm::zip(object->text.values, llvm::drop_begin(object->text.pieces))) {
      hole(open.first, open.second);
      text.pieces.back() = piece;
    }
    return true;
  }
  if (object->is(TypeInfo::String)) {
    std::optional<std::string> characters = pinText(textOf(*object));
    rt::Ref<rt::Array> string(characters ? rt::newString(*characters) : nullptr);
    if (string)
      rt::appendValue(text.pieces.back(), rt::stringType(), rt::asSlot(string.get()), spec);
    return static_cast<bool>(string);
  }
  heap.close(*object);
  if (object->is(TypeInfo::Tensor) && object->layout.size() > 0 &&
      object->layout.size() <= mostElementsShown) {
    appendTensor(text, memory.read(*object), spec);
    return true;
  }
  if (!object->is(TypeInfo::Array) || object->count > 1000 || depth > 8) {
    text.pieces.back() +=
        "<" + object->type->name +
        (object->storage ? " of shape " + rt::toString(object->layout.shape()) : "") + ">";
    text.abridged = true;
    return true;
  }
  text.pieces.back() += "[";
  for (int64_t i = 0; i < object->count; ++i) {
    text.pieces.back() += i ? ", " : "";
    if (!budget.checkLimits() || !appendText(text, heap.cellAt(*object, i).value, spec, depth + 1))
      return false;
  }
  text.pieces.back() += "]";
  return true;
}

std::optional<std::string> Texts::pinText(const Text &text) {
  if (text.abridged)
    return fault(ErrorCode::UnsupportedBody,
                 "a transformed function can put a tensor, an object or a long array only into the "
                 "message of an assertion");
  std::string characters = text.pieces[0];
  for (auto [open, piece] : llvm::zip(text.values, llvm::drop_begin(text.pieces))) {
    std::optional<int64_t> bits = scalars.pin(open.first, "a string");
    if (!bits)
      return std::nullopt;
    rt::appendValue(characters, rt::scalarType(open.first.type), *bits, open.second);
    characters += piece;
  }
  return characters;
}

void Texts::appendTensor(Text &text, Value elements, const rt::FormatSpec &spec) {
  ArrayRef<int64_t> shape = ir::shapeOf(elements);
  if (shape.empty()) {
    appendText(text, scalars.scalarOf(elements), spec);
    return;
  }
  text.pieces.back() += "[";
  for (int64_t i = 0; i < shape[0]; ++i) {
    text.pieces.back() += i ? ", " : "";
    appendTensor(text, dag.reshape(dag.slice(elements, 0, dag.index(i), 1), shape.drop_front()),
                 spec);
  }
  text.pieces.back() += "]";
}

} // namespace oblea::specializer
