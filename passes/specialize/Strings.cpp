// Strings in transformed functions. They mostly end up in messages, so numbers in them stay open
// until something needs the characters.
#include "passes/specialize/Specializer.h"

#include "runtime/TextWords.h"

namespace oblea::specializer {

/// Each element that a message shows is fetched by every call, whether it fails or not.
constexpr int64_t mostElementsShown = 16;
constexpr size_t mostTextBytes = size_t{16} << 20;

Abstract Specializer::newText(Text text) {
  Object *string = newObject(rt::stringType());
  string->text = std::move(text);
  bytes += string->text.bytes();
  return Abstract::reference(string);
}

const Text &Specializer::textOf(Object &string) {
  std::string_view given = string.text.pieces[0];
  // The length comes first, so that no word is read past the end.
  for (int64_t word = -1; string.real && rt::isGuardedText(given) && word * 8 < std::ssize(given);
       ++word)
    pin(fetch(
            {.opcode = rt::Opcode::Item, .a = string.number, .b = slotOf(Abstract::constant(word))},
            rt::wordOfText(given, word)),
        "");
  return string.text;
}

void Specializer::appendTensor(Text &text, Value elements, const rt::FormatSpec &spec) {
  ArrayRef<int64_t> shape = ir::shapeOf(elements);
  if (shape.empty()) {
    appendText(text, scalarOf(elements), spec);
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

bool Specializer::appendText(Text &text, const Abstract &value, const rt::FormatSpec &spec,
                             int depth) {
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
  Object *object = deref(value);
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
  if (object->is(TypeInfo::Tensor) && object->layout.size() > 0 &&
      object->layout.size() <= mostElementsShown) {
    appendTensor(text, read(*object), spec);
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
    if (!checkLimits() || !appendText(text, cellAt(*object, i).value, spec, depth + 1))
      return false;
  }
  text.pieces.back() += "]";
  return true;
}

std::optional<std::string> Specializer::pinText(const Text &text) {
  if (text.abridged)
    return fault(ErrorCode::UnsupportedBody,
                 "a transformed function can put a tensor, an object or a long array only into the "
                 "message of an assertion");
  std::string characters = text.pieces[0];
  for (auto [open, piece] : llvm::zip(text.values, llvm::drop_begin(text.pieces))) {
    std::optional<int64_t> bits = pin(open.first, "a string");
    if (!bits)
      return std::nullopt;
    rt::appendValue(characters, rt::scalarType(open.first.type), *bits, open.second);
    characters += piece;
  }
  return characters;
}

Result Specializer::stringBuiltin(ir::BuiltinOp op, Arguments arguments) {
  StringRef name = op.getBuiltin();
  Text text;
  if (name == "string.concat")
    return llvm::all_of(arguments, [&](const Abstract &part) { return appendText(text, part); })
               ? Result(newText(text))
               : std::nullopt;
  if (name == "string.format" || name == "string.join") {
    Object *first = deref(arguments[0]);
    std::optional<std::string> pattern = first ? pinText(textOf(*first)) : std::nullopt;
    Object *parts = pattern && name == "string.join" ? deref(arguments[1]) : nullptr;
    for (int64_t i = 0; parts && i < parts->count; ++i) {
      text.pieces.back() += i ? *pattern : "";
      if (!appendText(text, cellAt(*parts, i).value))
        return std::nullopt;
    }
    if (!pattern || name == "string.join")
      return parts ? Result(newText(text)) : std::nullopt;
    std::string problem;
    auto pieces = rt::parsePattern(*pattern, arguments.size() - 1, problem);
    if (!pieces)
      return fault(ErrorCode::Data, problem);
    for (auto [index, piece] : llvm::enumerate(*pieces)) {
      text.pieces.back() += piece.text;
      if (piece.placeholder && !appendText(text, arguments[index + 1], *piece.placeholder))
        return std::nullopt;
    }
    return newText(text);
  }

  // The others need the characters, so the runtime's own implementation serves.
  rt::CallTypes types{.result = &program.typeOf(op.getResult().getType())};
  std::vector<rt::Ref<rt::Array>> strings;
  SmallVector<rt::Slot> slots;
  for (auto [argument, type] : llvm::zip(arguments, op.getOperandTypes())) {
    types.arguments.push_back(&program.typeOf(type));
    std::optional<rt::Slot> slot = 0;
    if (argument.object) {
      std::optional<std::string> characters = pinText(textOf(*argument.object));
      slot = characters
                 ? std::optional(rt::asSlot(strings.emplace_back(rt::newString(*characters)).get()))
                 : std::nullopt;
    } else if (argument.kind != Abstract::Reference) {
      slot = pin(argument, "a string");
    }
    if (!slot)
      return std::nullopt;
    slots.push_back(*slot);
  }
  rt::Slot result = 0;
  if (!rt::findBuiltin(name)(&result, slots.data(), types))
    return std::nullopt;
  if (!types.result->isReference())
    return scalarOf(result, types.result->dtype);
  rt::Ref<rt::Array> owned(rt::asObject<rt::Array>(result));
  auto adoptText = [&](rt::Array *string) { return newText({{std::string(string->text())}}); };
  if (types.result->kind == TypeInfo::String)
    return adoptText(owned.get());
  return Abstract::reference(
      newFilled(*types.result, llvm::map_to_vector(owned->items<rt::Array *>(), adoptText)));
}

} // namespace oblea::specializer
