// The rules of the statements on memory, as far as each can be checked alone.
#include "frontend/uir/Checker.h"
#include "llvm/ADT/StringExtras.h"

namespace oblea::uir {

using rt::ErrorCode;

static bool isPathPart(StringRef part) {
  auto starts = [](char c) { return llvm::isAlnum(c) || c == '_'; };
  return !part.empty() && starts(part.front()) &&
         llvm::all_of(part, [&](char c) { return starts(c) || c == '.' || c == '-'; });
}

const Node *Checker::checkAlloc() {
  std::optional<int64_t> size =
      literalOperand(0) ? integer(statement->operands[0], 1) : std::nullopt;
  std::optional<rt::DType> type = size ? typeAttribute() : std::nullopt;
  if (!type)
    return nullptr;
  // Its number keeps it distinct from arrays that are declared alike.
  const Node *node = graph.add(Op::Array, *type, *size, {}, std::ssize(program.arrays));
  program.arrays.push_back({node});
  return node;
}

const Node *Checker::checkBuffer() {
  const Node *node = checkAlloc();
  Token written = attribute("slot")->value;
  std::optional<int64_t> slot = node ? integer(written, 0) : std::nullopt;
  if (!slot)
    return nullptr;
  if (!program.slots.try_emplace(static_cast<int32_t>(*slot), node->numbers[0]).second)
    return refuse(written, "another buffer has slot " + Twine(*slot));
  Array &array = program.arrays.back();
  const Attribute *data = attribute("data");
  const Attribute *url = attribute("url");
  const Attribute *sha256 = attribute("sha256");
  if (!url && !sha256)
    return !data || checkData(*data, array) ? node : nullptr;
  if (!url || !sha256)
    return refuse((url ? url : sha256)->key, "'url' and 'sha256' need each other");
  if (data)
    return refuse(data->key, "'data' and 'url' exclude each other");
  array.url = url->value;
  array.sha256 = sha256->value;
  return checkFile(*url, *sha256) ? node : nullptr;
}

bool Checker::checkData(const Attribute &data, Array &array) const {
  const Node &memory = *array.last;
  if (std::ssize(data.items) != memory.size())
    return text.fail(ErrorCode::Shape, data.key,
                     "'data' has " + Twine(data.items.size()) + " items, and the buffer " +
                         Twine(memory.size()));
  array.contents = rt::Ref(rt::newTensor(memory.type, rt::Layout::rowMajor(memory.shape)));
  if (!array.contents)
    return false;
  for (auto [position, item] : llvm::enumerate(data.items)) {
    std::optional<Literal> literal = text.parseLiteral(item);
    if (!literal)
      return false;
    if (literal->type != memory.type)
      return text.fail(ErrorCode::Type, item,
                       quoted(item) + " is " + spell(literal->type) + ", and the buffer holds " +
                           spell(memory.type));
    rt::storeScalar(memory.type, array.contents->address(static_cast<int64_t>(position)),
                    literal->bits);
  }
  return true;
}

bool Checker::checkFile(const Attribute &url, const Attribute &sha256) const {
  if (!url.value.starts_with("https://") && !llvm::all_of(llvm::split(url.value, '/'), isPathPart))
    return text.fail(ErrorCode::Data, url.value,
                     quoted(url.value) +
                         " is neither https://... nor a relative path whose parts match "
                         "[A-Za-z0-9_][A-Za-z0-9_.-]*");
  if (sha256.value.size() != 64 ||
      sha256.value.find_first_not_of("0123456789abcdef") != StringRef::npos)
    return text.fail(ErrorCode::Data, sha256.value, "'sha256' takes 64 lowercase hex digits");
  return true;
}

const Node *Checker::checkView() {
  std::optional<Shape> shape = arePositions(1) ? shapeAttribute() : std::nullopt;
  if (!shape)
    return nullptr;
  if (operands.size() != 2 || shape->size() > 1)
    return refuse(statement->op, "memory is flat: its 'shrink' takes one offset, and [k] or []",
                  ErrorCode::Shape);
  return checkWindow(1, ir::sizeOf(*shape), operands[0]->size())
             ? graph.add(Op::View, operands[0]->type, *shape, operands)
             : nullptr;
}

const Node *Checker::checkLoad() {
  return operands[0]->isMemory() ? graph.map(Op::Load, operands) : refuseOperand(0, "memory");
}

const Node *Checker::checkStore() {
  if (!operands[0]->isMemory())
    return refuseOperand(0, "memory");
  return areValues(1) && areAlike() ? graph.map(Op::Store, operands) : nullptr;
}

const Node *Checker::checkAfter() {
  const Node *version = operands[0];
  if (!version->isMemory())
    return refuseOperand(0, "memory");
  if (version->op == Op::View)
    return refuse(statement->operands[0], "'after' needs a whole array, not a view");
  if (operands[1]->op != Op::Store || operands[1]->version != version)
    return refuse(statement->operands[1], "'after' needs a store into exactly the version " +
                                              quoted(statement->operands[0]));
  const Node *next =
      graph.add(Op::After, version->type, version->shape, operands, version->numbers);
  const Node *&last = program.arrays[version->numbers[0]].last;
  if (next->id > last->id)
    last = next;
  return next;
}

} // namespace oblea::uir
