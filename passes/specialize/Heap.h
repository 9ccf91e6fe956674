// Instances, arrays and tensors. Those of the arguments are looked into only as far as the body
// reads them.
#pragma once

#include "passes/specialize/Budget.h"
#include "passes/specialize/CallStack.h"
#include "passes/specialize/Paths.h"
#include "passes/specialize/Scalars.h"

#include <deque>

namespace oblea::specializer {

/// Two references that a branch on data could not merge.
struct Conflict {
  Operation *branch = nullptr;
  Value condition;
  Abstract yes;
  Abstract no;
  /// One of the objects, if they are all instances of one class or arrays of one length.
  Object *model = nullptr;
  /// They are, but a `@NoGrad` function has handed the choice out.
  bool isStopped = false;
};

class Heap {
public:
  Heap(DagBuilder &dag, rt::PlanRequest &request, Mode &mode, Budget &budget, Scalars &scalars,
       Paths &paths, CallStack &callStack)
      : dag(dag), request(request), mode(mode), budget(budget), scalars(scalars), paths(paths),
        callStack(callStack) {}

  Object *newObject(const TypeInfo &type, int64_t count = 0);
  /// An array of these items, or an instance with these leading fields.
  Object *newFilled(const TypeInfo &type, Arguments values);
  Abstract newTensor(Value contents);
  Abstract adopt(rt::Object *real);
  Object *deref(const Abstract &reference);
  /// An instance or an array that the value is or may be, and like which all others are. Else null.
  Object *modelOf(const Abstract &value);
  Cell &cellAt(Object &object, int64_t index);
  Abstract initialValue(Object &object, int64_t index);
  std::optional<Shape> pinAll(const Abstract &array, StringRef use);
  /// Comes before each change to an object.
  bool prepareChange(Object &object);
  bool store(Object &object, int64_t index, const Abstract &value);
  /// Makes a tensor that a loop gives only as a value.
  Object *newStandIn(Value contents, Operation *loop);
  /// Fails, blaming a loop, if the tensor only stands in for another.
  bool checkIdentity(Object &object, StringRef use);
  /// For a use of a tensor that has to know its shape. If it is open, planning will start again.
  void close(Object &tensor);
  /// These two are for dense arrays.
  Value itemAt(Object &array, const Abstract &index);
  void setItemAt(Object &array, const Abstract &index, const Abstract &value);
  /// The tensors of the signature that share an argument's storage, itself included.
  ArrayRef<int32_t> sharersOf(rt::Object *tensor);
  /// The elements of a tensor or an array of the signature.
  Value addInput(int32_t number, ArrayRef<int64_t> shape, ArrayRef<int64_t> strides, DType type);
  Value addTable(ArrayRef<rt::Slot> items, DType type);

  std::deque<Object> objects;
  /// By number in the signature.
  std::map<int32_t, Object *> adopted;
  std::vector<Conflict> conflicts;
  /// Counts the comparisons of references.
  size_t comparisons = 0;

private:
  void failConflict(const Conflict &conflict);

  DagBuilder &dag;
  rt::PlanRequest &request;
  Mode &mode;
  Budget &budget;
  Scalars &scalars;
  Paths &paths;
  CallStack &callStack;
  std::deque<Storage> storages;
  /// Items of dense arrays, as they were when they were asked for.
  std::deque<Cell> snapshots;
  DenseMap<int32_t, std::vector<int32_t>> tensorsByStorage;
};

} // namespace oblea::specializer
