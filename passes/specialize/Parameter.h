// One parameter of Grad: a copy of it in which every float that depends on a weight is a fresh
// variable, and the structure of its gradient.
//
// The copy is why the same tensor in a capture counts as a constant. Within the parameter a weight
// is its memory, so the gradients of all the variables that lie in it are added up. Each still has
// a variable of its own, since an outer Grad may tell them apart.
#pragma once

#include "passes/specialize/Specializer.h"

namespace oblea::specializer {

class Parameter {
public:
  explicit Parameter(Specializer &specializer) : s(specializer), dag(specializer.dag) {}
  Parameter(const Parameter &) = delete;
  Parameter &operator=(const Parameter &) = delete;
  ~Parameter();

  /// Gives the copy to differentiate.
  Result copy(const Abstract &value);
  ArrayRef<Value> variables() const { return ownVariables; }
  /// The variables of a weight's memory, given one of its copy.
  SmallVector<Value> variablesOf(Value weight) const;
  /// Gives the parameter's gradient, from those of `variables`.
  Abstract gradient(mlir::ValueRange gradients);

  /// A direction for each of `variables`, from those of the copy's leaves. A view of a weight moves
  /// with that weight.
  SmallVector<Value> directionsFrom(ArrayRef<std::pair<Value, Value>> leaves);

  /// By what each is a copy of.
  const llvm::MapVector<Object *, Object *> &copies() const { return made; }

private:
  struct Use {
    Value variable;
    rt::Region region;
  };
  struct Weight {
    Object *mirror;
    rt::Region region;
    /// The other tensors that cover some of it.
    SmallVector<Use, 0> uses;
  };

  Value addVariable(Value source);
  Abstract copyOf(const Abstract &value);
  Value copyTensor(Object &tensor, bool isVariable);
  bool copyTensors(ArrayRef<Object *> tensors, size_t leaves, const Abstract &root);
  bool copyCluster(const Cluster &cluster);
  void copyContainers(ArrayRef<Object *> containers);
  void addScalarVariables(Object &copy);
  Abstract mirrorOf(const Abstract &value, bool frozen);
  void fillMirror(Object &mirror, Object &object, bool frozen);
  Value gatherUses(const Weight &weight, const DenseMap<Value, Value> &gradients);

  Specializer &s;
  DagBuilder &dag;
  /// What is reached other than through frozen fields and function values, by its key.
  DenseSet<Object *> trainable;
  llvm::MapVector<Object *, Object *> made;
  std::deque<Cluster> neighbourhoods;
  /// The storages that know of a copy, once for each.
  SmallVector<Storage *> watched;

  /// For an object's key, frozen or not: its gradient.
  DenseMap<std::pair<Object *, unsigned>, Object *> mirrors;
  /// The mirrors that lack their parts, each with its object and whether that is frozen.
  SmallVector<std::tuple<Object *, Object *, bool>> unfilled;
  Abstract whole;

  SmallVector<Value> ownVariables;
  /// By their own variables.
  llvm::MapVector<Value, Weight> weights;
  /// The variables of floats and arrays of floats, each with where its gradient is added.
  SmallVector<std::pair<Value, Value *>> sums;
};

} // namespace oblea::specializer
