// All of an exported function but its machine code, and its form in the object file. Only a
// runtime that was built from the same declarations reads it.
#pragma once

#include "runtime/exported/Snapshot.h"
#include "runtime/exported/oblea_export.h"
#include "runtime/plan/Plan.h"

#include <deque>

namespace oblea::rt::exported {

/// A scalar or a tensor that the C function takes or gives.
struct Port {
  enum Use : uint8_t { Read, Written, Result };

  Use use = Read;
  std::string name;
  const TypeInfo *type = nullptr;
  std::vector<int64_t> shape;
  /// The parameter's number, or the fields and items that lead from the result to it.
  std::vector<int64_t> path;

  bool operator==(const Port &) const = default;
  bool isTensor() const { return type->kind == TypeInfo::Tensor; }
};

struct Image {
  /// The instructions that the code needs, by LLVM's names.
  std::vector<std::string> features;
  std::vector<Port> ports;
  std::vector<const TypeInfo *> parameters;
  /// What the plan was made for. As in `Snapshot`, a reference is a number.
  Snapshot objects;
  std::vector<Slot> arguments;
  std::vector<Slot> statics;
  /// The parameter that a checkpoint fills, or -1.
  int64_t model = -1;
  /// They differ in their guards.
  std::vector<std::shared_ptr<const Plan>> plans;

  /// The first whose guards hold, or null.
  std::shared_ptr<const Plan> planFor(const Slot *given, Object *const *reached) const;
};

/// Stands for a kernel in a plan that is to be written.
struct NumberedCode : KernelCode {
  int64_t number = 0;
};

std::string write(const Image &image);

/// `types` keeps what the image points to. Gives nothing if the program is of another build.
std::optional<Image> read(const oblea_export_program &program, std::deque<TypeInfo> &types);

} // namespace oblea::rt::exported
