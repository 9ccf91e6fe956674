// The builtins of strings.
#include "passes/specialize/Calls.h"

#include "runtime/builtins/Builtins.h"

namespace oblea::specializer {

Result stringBuiltin(Specializer &s, ir::BuiltinOp op, Arguments arguments) {
  StringRef name = op.getBuiltin();
  Text text;
  if (name == "string.concat")
    return llvm::all_of(arguments,
                        [&](const Abstract &part) { return s.texts.appendText(text, part); })
               ? Result(s.texts.newText(text))
               : std::nullopt;
  if (name == "string.format" || name == "string.join") {
    Object *first = s.heap.deref(arguments[0]);
    std::optional<std::string> pattern =
        first ? s.texts.pinText(s.texts.textOf(*first)) : std::nullopt;
    Object *parts = pattern && name == "string.join" ? s.heap.deref(arguments[1]) : nullptr;
    for (int64_t i = 0; parts && i < parts->count; ++i) {
      text.pieces.back() += i ? *pattern : "";
      if (!s.texts.appendText(text, s.heap.cellAt(*parts, i).value))
        return std::nullopt;
    }
    if (!pattern || name == "string.join")
      return parts ? Result(s.texts.newText(text)) : std::nullopt;
    std::string problem;
    auto pieces = rt::parsePattern(*pattern, arguments.size() - 1, problem);
    if (!pieces)
      return fault(ErrorCode::Data, problem);
    for (auto [index, piece] : llvm::enumerate(*pieces)) {
      text.pieces.back() += piece.text;
      if (piece.placeholder && !s.texts.appendText(text, arguments[index + 1], *piece.placeholder))
        return std::nullopt;
    }
    return s.texts.newText(text);
  }

  // The others need the characters, so the runtime's own implementation serves.
  rt::CallTypes types{.result = &s.program.typeOf(op.getResult().getType())};
  std::vector<rt::Ref<rt::Array>> strings;
  SmallVector<rt::Slot> slots;
  for (auto [argument, type] : llvm::zip(arguments, op.getOperandTypes())) {
    types.arguments.push_back(&s.program.typeOf(type));
    std::optional<rt::Slot> slot = 0;
    if (argument.object) {
      std::optional<std::string> characters = s.texts.pinText(s.texts.textOf(*argument.object));
      slot = characters
                 ? std::optional(rt::asSlot(strings.emplace_back(rt::newString(*characters)).get()))
                 : std::nullopt;
    } else if (argument.kind != Abstract::Reference) {
      slot = s.scalars.pin(argument, "a string");
    }
    if (!slot)
      return std::nullopt;
    slots.push_back(*slot);
  }
  rt::Slot result = 0;
  if (!rt::findBuiltin(name)(&result, slots.data(), types))
    return std::nullopt;
  if (!types.result->isReference())
    return s.scalars.scalarOf(result, types.result->dtype);
  rt::Ref<rt::Array> owned(rt::asObject<rt::Array>(result));
  auto adoptText = [&](rt::Array *string) {
    return s.texts.newText({{std::string(string->text())}});
  };
  if (types.result->kind == TypeInfo::String)
    return adoptText(owned.get());
  return Abstract::reference(
      s.heap.newFilled(*types.result, llvm::map_to_vector(owned->items<rt::Array *>(), adoptText)));
}

} // namespace oblea::specializer
