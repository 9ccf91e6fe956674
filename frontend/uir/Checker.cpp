#include "frontend/uir/Checker.h"

#include "frontend/uir/Bounds.h"
#include "frontend/uir/Shorthand.h"
#include "llvm/ADT/StringExtras.h"

namespace oblea::uir {

using rt::DType;
using rt::ErrorCode;

const Checker::Rule *Checker::findRule(StringRef name) {
  constexpr size_t many = SIZE_MAX;
  constexpr auto elementwise = &Checker::checkElementwise;
  static constexpr Rule rules[] = {
      {"const", 1, 1, "dtype?", &Checker::checkConst},
      {"add", 2, 2, "", elementwise, Numbers, Op::Add},
      {"mul", 2, 2, "", elementwise, Numbers, Op::Mul},
      {"max", 2, 2, "", elementwise, Numbers, Op::Max},
      {"cmplt", 2, 2, "", elementwise, Numbers, Op::Less},
      {"cmpeq", 2, 2, "", elementwise, Bits, Op::Equal},
      {"xor", 2, 2, "", elementwise, Bits, Op::Xor},
      {"shl", 2, 2, "", elementwise, Integers, Op::Shl},
      {"div", 2, 2, "", elementwise, Integers, Op::Div},
      {"mod", 2, 2, "", elementwise, Integers, Op::Mod},
      {"recip", 1, 1, "", elementwise, Floats, Op::Recip},
      {"exp2", 1, 1, "", elementwise, Floats, Op::Exp2},
      {"log2", 1, 1, "", elementwise, Floats, Op::Log2},
      {"sqrt", 1, 1, "", elementwise, Floats, Op::Sqrt},
      {"sin", 1, 1, "", elementwise, Floats, Op::Sin},
      {"detach", 1, 1, "", elementwise, Any, Op::Detach},
      {"stage", 1, 1, "", elementwise, Any, Op::Stage},
      {"neg", 1, 1, "", elementwise, Numbers, {}, expandNeg},
      {"sub", 2, 2, "", elementwise, Numbers, {}, expandSub},
      {"fdiv", 2, 2, "", elementwise, Floats, {}, expandFdiv},
      {"relu", 1, 1, "", elementwise, Numbers, {}, expandRelu},
      {"exp", 1, 1, "", elementwise, Floats, {}, expandExp},
      {"log", 1, 1, "", elementwise, Floats, {}, expandLog},
      {"floor", 1, 1, "", elementwise, Floats, {}, expandFloor},
      {"where", 3, 3, "", &Checker::checkWhere},
      {"cast", 1, 1, "dtype", &Checker::checkCast, Any, Op::Cast},
      {"bitcast", 1, 1, "dtype", &Checker::checkCast, Numbers, Op::Bitcast},
      {"reshape", 1, 1, "shape", &Checker::checkReshape},
      {"permute", 1, 1, "order", &Checker::checkPermute},
      {"expand", 1, 1, "shape", &Checker::checkExpand},
      {"pad", 1, 1, "pads", &Checker::checkPad},
      {"shrink", 1, many, "shape", &Checker::checkShrink},
      {"stack", 1, many, "", &Checker::checkStack},
      {"index", 2, many, "", &Checker::checkIndex},
      {"reduce", 1, 1, "op pop?", &Checker::checkReduce},
      {"matmul", 2, 2, "", &Checker::checkMatmul},
      {"gradient", 2, 2, "", &Checker::checkGradient},
      {"assert", 2, 2, "", &Checker::checkAssert},
      {"buffer", 1, 1, "dtype slot data? url? sha256?", &Checker::checkBuffer},
      {"alloc", 1, 1, "dtype", &Checker::checkAlloc},
      {"load", 1, 1, "", &Checker::checkLoad},
      {"store", 2, 2, "", &Checker::checkStore},
      {"after", 2, 2, "", &Checker::checkAfter}};
  const Rule *found = llvm::find_if(rules, [&](const Rule &rule) { return rule.name == name; });
  return found == std::end(rules) ? nullptr : found;
}

bool Checker::add(const Statement &next) {
  statement = &next;
  graph.origin = next.op;
  if (auto known = names.find(next.name); known != names.end())
    return text.fail(ErrorCode::Name, next.name,
                     quoted(next.name) + " is bound already, on line " +
                         Twine(text.siteOf(known->second.first).line));
  if (llvm::is_contained({"range", "end", "param", "call"}, next.op))
    return text.fail(ErrorCode::Limit, next.op,
                     quoted(next.op) + " is not supported: it belongs to the format's loop level");
  rule = findRule(next.op);
  if (!rule)
    return text.fail(ErrorCode::Name, next.op, "unknown op " + quoted(next.op));
  const Node *node =
      resolveOperands() && checkOperandCount() && checkKeys() ? (this->*rule->check)() : nullptr;
  if (!node)
    return false;
  names[next.name] = {next.name, node};
  return graph.nodes().size() <= mostNodes ||
         text.fail(ErrorCode::Limit, next.op,
                   "the program expands to more than " + Twine(mostNodes) + " nodes");
}

std::nullptr_t Checker::refuse(Token where, const Twine &message, ErrorCode code) const {
  text.fail(code, where, message);
  return nullptr;
}

std::nullptr_t Checker::refuseOperand(size_t index, const Twine &wanted) const {
  Token written = statement->operands[index];
  return refuse(written, quoted(rule->name) + " needs " + wanted + ", but " + quoted(written) +
                             " is " + spell(*operands[index]));
}

bool Checker::checkOperandCount() const {
  if (operands.size() >= rule->fewestOperands && operands.size() <= rule->mostOperands)
    return true;
  return text.fail(ErrorCode::Syntax, statement->op,
                   quoted(rule->name) + " takes " +
                       (rule->fewestOperands == rule->mostOperands ? "" : "at least ") +
                       Twine(rule->fewestOperands) +
                       (rule->fewestOperands == 1 ? " operand, not " : " operands, not ") +
                       Twine(operands.size()));
}

bool Checker::checkKeys() const {
  auto keys = llvm::split(rule->keys, ' ');
  for (const Attribute &given : statement->attributes) {
    if (given.key.empty() ||
        llvm::none_of(keys, [&](StringRef key) { return key.rtrim('?') == given.key; }))
      return text.fail(ErrorCode::Syntax, given.key,
                       quoted(rule->name) + " has no attribute " + quoted(given.key));
    if (attribute(given.key) != &given)
      return text.fail(ErrorCode::Syntax, given.key, quoted(given.key) + " is given twice");
    bool wantsList = llvm::is_contained({"shape", "order", "pads", "data"}, given.key);
    if (given.isList() != wantsList)
      return text.fail(ErrorCode::Syntax, given.value,
                       quoted(given.key) +
                           (wantsList ? " takes a list in brackets" : " takes a word, not a list"));
  }
  for (StringRef key : keys)
    if (!key.empty() && !key.ends_with("?") && !attribute(key))
      return text.fail(ErrorCode::Syntax, statement->op,
                       quoted(rule->name) + " needs the attribute " + quoted(key));
  return true;
}

bool Checker::resolveOperands() {
  operands.clear();
  for (Token written : statement->operands) {
    if (!written.starts_with("%")) {
      std::optional<Literal> literal = text.parseLiteral(written);
      if (!literal)
        return false;
      operands.push_back(graph.constant(*literal));
    } else if (const Node *node = names.lookup(written).second) {
      operands.push_back(node);
    } else {
      return text.fail(ErrorCode::Name, written, quoted(written) + " is not bound above this line");
    }
  }
  return true;
}

bool Checker::areValues(size_t first, Types types) const {
  constexpr StringRef spellings[] = {"a value", "i32 or f32", "i32", "f32", "i32 or bool"};
  for (size_t index = first; index < operands.size(); ++index) {
    DType type = operands[index]->type;
    bool fits = types == Any || (type == DType::Bool    ? types == Bits
                                 : type == DType::Int32 ? types != Floats
                                                        : types == Numbers || types == Floats);
    if (!operands[index]->isValue() || !fits) {
      refuseOperand(index, spellings[operands[index]->isValue() ? types : Any]);
      return false;
    }
  }
  return true;
}

bool Checker::areAlike(size_t first) const {
  const Node &model = *operands[first];
  for (size_t index = first + 1; index < operands.size(); ++index) {
    if (operands[index]->type != model.type || operands[index]->shape != model.shape) {
      refuseOperand(index, spell(model.type) + " " + spell(model.shape) + ", to match " +
                               quoted(statement->operands[first]));
      return false;
    }
  }
  return true;
}

bool Checker::arePositions(size_t first) const {
  for (size_t index = first; index < operands.size(); ++index) {
    const Node &position = *operands[index];
    if (!position.isValue() || position.type != DType::Int32 || position.rank() != 0) {
      refuseOperand(index, "an i32 scalar");
      return false;
    }
  }
  return true;
}

bool Checker::checkWindow(size_t index, int64_t size, int64_t extent) const {
  auto [low, high] = boundsOf(operands[index]);
  if (low >= 0 && high + size <= extent)
    return true;
  std::string offset =
      low == high ? "offset " + std::to_string(low)
                  : "an offset in [" + std::to_string(low) + ", " + std::to_string(high) + "]";
  return text.fail(ErrorCode::Index, statement->operands[index],
                   "a window of " + Twine(size) + " at " + offset +
                       " is not provably inside an extent of " + Twine(extent));
}

bool Checker::checkSize(ArrayRef<int64_t> shape) const {
  int64_t size = 1;
  for (int64_t extent : shape)
    if (llvm::MulOverflow(size, extent, size) || size > mostElements)
      return text.fail(ErrorCode::Limit, statement->op,
                       "the shape " + spell(shape) + " has more than 2^40 elements");
  return true;
}

const Node *Checker::literalOperand(size_t index) const {
  Token written = statement->operands[index];
  return written.starts_with("%")
             ? refuse(written, quoted(rule->name) + " needs a literal, not a name")
             : operands[index];
}

const Attribute *Checker::attribute(StringRef key) const {
  const auto *found = llvm::find_if(statement->attributes,
                                    [&](const Attribute &given) { return given.key == key; });
  return found == statement->attributes.end() ? nullptr : found;
}

std::optional<int64_t> Checker::integer(Token token, int64_t least) const {
  std::optional<Literal> literal = text.parseLiteral(token);
  if (literal && literal->type == DType::Int32 && literal->bits >= least)
    return literal->bits;
  if (literal)
    refuse(token, "expected an integer of at least " + Twine(least) + ", not " + quoted(token));
  return std::nullopt;
}

std::optional<Shape> Checker::integers(StringRef key, int64_t least) const {
  Shape numbers;
  for (Token item : attribute(key)->items) {
    std::optional<int64_t> number = integer(item, least);
    if (!number)
      return std::nullopt;
    numbers.push_back(*number);
  }
  return numbers;
}

std::optional<Shape> Checker::shapeAttribute() const {
  std::optional<Shape> shape = integers("shape", 1);
  return shape && checkSize(*shape) ? shape : std::nullopt;
}

std::optional<DType> Checker::typeAttribute() const {
  Token written = attribute("dtype")->value;
  for (DType type : {DType::Bool, DType::Int32, DType::Float32})
    if (written == spell(type))
      return type;
  refuse(written, "a dtype is bool, i32 or f32, not " + quoted(written));
  return std::nullopt;
}

} // namespace oblea::uir
