// The words that stand for a plan's enumerations, in the IR and in reports.
#pragma once

#include "runtime/plan/Plan.h"

namespace oblea::rt {

template <typename Enum> struct Named {
  Enum value;
  std::string_view name;
};

/// Has `all`, a list of `Named<Enum>`.
template <typename Enum> struct Names;

template <> struct Names<Buffer::Kind> {
  static constexpr Named<Buffer::Kind> all[] = {{Buffer::Argument, "argument"},
                                                {Buffer::Operand, "operand"},
                                                {Buffer::Constant, "constant"},
                                                {Buffer::Arena, "arena"},
                                                {Buffer::Result, "result"}};
};

template <> struct Names<Node::Kind> {
  static constexpr Named<Node::Kind> all[] = {
      {Node::Constant, "constant"}, {Node::Operand, "operand"}, {Node::Element, "element"},
      {Node::Argument, "argument"}, {Node::Text, "text"},       {Node::Tensor, "tensor"},
      {Node::View, "view"},         {Node::Array, "array"},     {Node::Batch, "batch"},
      {Node::Instance, "instance"}, {Node::Choice, "choice"},   {Node::Corner, "corner"}};
};

template <> struct Names<TileShape::Thin> {
  static constexpr Named<TileShape::Thin> all[] = {{TileShape::No, "no"},
                                                   {TileShape::AlongRows, "alongRows"},
                                                   {TileShape::AlongColumns, "alongColumns"}};
};

template <> struct Names<Opcode> {
  static constexpr Named<Opcode> all[] = {{Opcode::Constant, "constant"},
                                          {Opcode::Argument, "argument"},
                                          {Opcode::Field, "field"},
                                          {Opcode::Item, "item"},
                                          {Opcode::Position, "position"},
                                          {Opcode::Pick, "pick"},
                                          {Opcode::Initialized, "initialized"},
                                          {Opcode::Guard, "guard"},
                                          {Opcode::Add, "add"},
                                          {Opcode::Sub, "sub"},
                                          {Opcode::Mul, "mul"},
                                          {Opcode::Div, "div"},
                                          {Opcode::Rem, "rem"},
                                          {Opcode::And, "and"},
                                          {Opcode::Or, "or"},
                                          {Opcode::Xor, "xor"},
                                          {Opcode::ShiftLeft, "shiftLeft"},
                                          {Opcode::ShiftRight, "shiftRight"},
                                          {Opcode::Less, "less"},
                                          {Opcode::LessEqual, "lessEqual"},
                                          {Opcode::Equal, "equal"},
                                          {Opcode::NotEqual, "notEqual"},
                                          {Opcode::Min, "min"},
                                          {Opcode::Max, "max"},
                                          {Opcode::Select, "select"},
                                          {Opcode::Convert, "convert"}};
};

template <> struct Names<DType> {
  static constexpr Named<DType> all[] = {
#define OBLEA_DTYPE(name, spelling, numberClass, Type) {DType::name, spelling},
#include "runtime/object/DTypes.def"
  };
};

template <> struct Names<ErrorCode> {
  static constexpr Named<ErrorCode> all[] = {
#define OBLEA_ERROR(name, spelling) {ErrorCode::name, spelling},
#include "runtime/system/ErrorCodes.def"
  };
};

/// A value that has no word gives an empty one, which nothing reads back.
template <typename Enum> constexpr std::string_view wordFor(Enum value) {
  for (const Named<Enum> &entry : Names<Enum>::all)
    if (entry.value == value)
      return entry.name;
  return {};
}

template <typename Enum> constexpr std::optional<Enum> parseWord(std::string_view word) {
  for (const Named<Enum> &entry : Names<Enum>::all)
    if (entry.name == word)
      return entry.value;
  return std::nullopt;
}

} // namespace oblea::rt
