// The types and static fields of the running program that a DAG names. As in an object file, the IR
// holds names alone, and these are bound when its plan is made ready to run.
#pragma once

#include "mlir-dialects/Dialect.h"
#include "runtime/object/Object.h"

namespace oblea {

class Imports {
public:
  mlir::StringAttr nameOf(mlir::MLIRContext *context, const rt::TypeInfo &type) {
    return add(context, &type, type.name, types);
  }
  mlir::StringAttr nameOf(mlir::MLIRContext *context, rt::Statics &fields) {
    return add(context, &fields, fields.type->name, statics);
  }

  /// These give null for a DAG that was read from text, whose plan cannot run.
  const rt::TypeInfo *typeNamed(mlir::StringAttr name) const { return types.lookup(name); }
  rt::Statics *staticsNamed(mlir::StringAttr name) const { return statics.lookup(name); }

private:
  template <typename T>
  mlir::StringAttr add(mlir::MLIRContext *context, T *thing, StringRef wanted,
                       llvm::SmallDenseMap<mlir::StringAttr, T *> &table) {
    mlir::StringAttr &name = names[thing];
    if (name)
      return name;
    // Two classes may be spelled alike.
    name = mlir::StringAttr::get(context, wanted);
    for (int copy = 2; !table.try_emplace(name, thing).second; ++copy)
      name = mlir::StringAttr::get(context, wanted + "#" + Twine(copy));
    return name;
  }

  llvm::SmallDenseMap<const void *, mlir::StringAttr> names;
  llvm::SmallDenseMap<mlir::StringAttr, const rt::TypeInfo *> types;
  llvm::SmallDenseMap<mlir::StringAttr, rt::Statics *> statics;
};

} // namespace oblea
