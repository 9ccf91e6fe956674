#pragma once

#include "passes/specialize/Specializer.h"

namespace oblea::specializer {

/// Gives tensors in a form in which no view is of a chosen tensor: each is chosen among views.
class ChoiceLifter {
public:
  explicit ChoiceLifter(Specializer &specializer) : s(specializer) {}
  Object *lift(Object &tensor);

private:
  /// What `view` would be if the root of its storage were `root`.
  Object *viewLike(Object &view, Object &root);

  Specializer &s;
  DenseMap<Object *, Object *> lifted;
  /// By a parent, and the view of the program's own whose step is taken from it.
  DenseMap<std::pair<Object *, Object *>, Object *> views;
  DenseMap<Object *, Object *> models;
};

} // namespace oblea::specializer
