// Checks a program's statements one by one, and adds them to its graph.
#pragma once

#include "frontend/uir/Program.h"
#include "llvm/ADT/StringMap.h"

namespace oblea::uir {

class Checker {
public:
  explicit Checker(Program &program) : program(program), text(program.text), graph(program.graph) {}

  bool add(const Statement &next);

private:
  /// The dtypes that an op takes.
  enum Types : uint8_t { Any, Numbers, Integers, Floats, Bits };

  struct Rule {
    StringRef name;
    size_t fewestOperands;
    size_t mostOperands;
    /// Separated by blanks. One that may be left out ends in `?`.
    StringRef keys;
    /// Fails with null.
    const Node *(Checker::*check)();
    /// For the elementwise ops.
    Types types = Any;
    Op op = Op::Const;
    const Node *(*expansion)(Graph &, Operands) = nullptr;
  };
  static const Rule *findRule(StringRef name);

  // Checker.cpp: what all statements share. An `index` is that of an operand.
  std::nullptr_t refuse(Token where, const Twine &message,
                        rt::ErrorCode code = rt::ErrorCode::Type) const;
  /// Says what the op needs, and what the operand is instead.
  std::nullptr_t refuseOperand(size_t index, const Twine &wanted) const;
  bool checkOperandCount() const;
  bool checkKeys() const;
  bool resolveOperands();
  /// These fail unless the operands from `first` on are what the name says.
  bool areValues(size_t first = 0, Types types = Any) const;
  bool areAlike(size_t first = 0) const;
  bool arePositions(size_t first) const;
  bool checkWindow(size_t index, int64_t size, int64_t extent) const;
  bool checkSize(ArrayRef<int64_t> shape) const;
  /// The operand, if it is written as a literal.
  const Node *literalOperand(size_t index) const;

  /// Null if it is left out.
  const Attribute *attribute(StringRef key) const;
  std::optional<int64_t> integer(Token token, int64_t least) const;
  std::optional<Shape> integers(StringRef key, int64_t least) const;
  std::optional<Shape> shapeAttribute() const;
  std::optional<rt::DType> typeAttribute() const;

  // ValueOps.cpp
  const Node *checkConst();
  const Node *checkElementwise();
  const Node *checkWhere();
  const Node *checkCast();
  const Node *checkReshape();
  const Node *checkPermute();
  const Node *checkExpand();
  const Node *checkPad();
  const Node *checkShrink();
  const Node *checkStack();
  const Node *checkIndex();
  const Node *checkReduce();
  const Node *checkMatmul();
  const Node *checkGradient();
  const Node *checkAssert();

  // MemoryOps.cpp
  const Node *checkAlloc();
  const Node *checkBuffer();
  bool checkData(const Attribute &data, Array &array) const;
  bool checkFile(const Attribute &url, const Attribute &sha256) const;
  const Node *checkView();
  const Node *checkLoad();
  const Node *checkStore();
  const Node *checkAfter();

  Program &program;
  const Text &text;
  Graph &graph;
  llvm::StringMap<std::pair<Token, const Node *>> names;

  const Statement *statement = nullptr;
  const Rule *rule = nullptr;
  SmallVector<const Node *> operands;
};

} // namespace oblea::uir
