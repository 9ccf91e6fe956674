// Each op's rules lie in one file of this folder: its derivative, its batched form, how a kernel or
// the runtime computes it, and the builtin by which the library asks for it.
#pragma once

#include "passes/dag/Window.h"
#include "runtime/tensor/Layout.h"

namespace oblea {

/// Gives the DAG's ops the interfaces of passes/dag/Interfaces.td, once the dialect is loaded.
void registerRules(mlir::DialectRegistry &registry);

/// A call of a primitive from the library. Its accessors take an argument's position, and fail
/// through `rt::fail`.
class PrimitiveCall {
public:
  explicit PrimitiveCall(DagBuilder &dag) : dag(dag) {}
  virtual ~PrimitiveCall() = default;

  /// Fails with null.
  virtual Value tensor(size_t position) = 0;
  virtual std::optional<SmallVector<Value>> tensors(size_t position) = 0;
  /// The plan then holds for this value alone. `use` is for the message if data decides it.
  virtual std::optional<int64_t> integer(size_t position, StringRef use) = 0;
  virtual std::optional<Shape> shape(size_t position) = 0;
  virtual std::optional<std::string> text(size_t position) = 0;
  /// Resolves a negative axis. Fails, with no new error, if `of` is null.
  std::optional<int64_t> axis(size_t position, Value of);

  DagBuilder &dag;
};

/// A builtin that gives a new tensor.
struct Primitive {
  StringRef builtin;
  /// The op that it builds has neither `StepOfItsOwn` nor `NotPromised`.
  bool isPromised;
  /// Checks the arguments, and fails with null.
  Value (*build)(PrimitiveCall &call);
  /// It keeps the shape, and NaNs or largest integers at the end of each axis change nothing before
  /// them. It can then work on a tensor whose lengths are data.
  bool ignoresLargestAtEnd = false;
};

/// A builtin that gives a view of a tensor's memory. `rt::findViewBuiltin` gives its layout.
struct ViewPrimitive {
  /// What the runtime derived from the builtin's integers, and the shape of the source.
  struct Call {
    const rt::View &view;
    ArrayRef<int64_t> arguments;
    ArrayRef<int64_t> source;
  };

  StringRef builtin;
  Value (*read)(DagBuilder &dag, const Call &call, Value source);
  /// The source with `part` in place of what the view shows. Null if the view is read-only.
  Value (*write)(DagBuilder &dag, const Call &call, Value part, llvm::function_ref<Value()> source);
  /// If not null, turns a window of the view into one of the source, or says that it cannot.
  bool (*moveWindow)(DagBuilder &dag, const Call &call, Window &window) = nullptr;
  /// What a message calls one of the builtin's integers.
  StringRef integer = "an axis";
};

/// These give null for any other builtin.
const Primitive *findPrimitive(StringRef builtin);
const ViewPrimitive *findViewPrimitive(StringRef builtin);

} // namespace oblea
