#include "passes/specialize/Joins.h"

namespace oblea::specializer {

using ir::MapKind;

Abstract Joins::choose(Value condition, const Abstract &yes, const Abstract &no) {
  if (yes == no || no.kind == Abstract::Unset)
    return yes;
  if (yes.kind == Abstract::Unset)
    return no;
  // A storage's contents are data too, of one shape on both sides.
  if (yes.kind < Abstract::Reference && no.kind < Abstract::Reference)
    return scalars.scalarOf(dag.select(condition, scalars.nodeOf(yes), scalars.nodeOf(no)));
  auto isTensor = [](const Abstract &side) {
    return side.object && side.object->is(TypeInfo::Tensor);
  };
  if (isTensor(yes) && isTensor(no) && yes.object->shape() == no.object->shape())
    if (Result chosen = lengths.choose(condition, *heap.deref(yes), *heap.deref(no)))
      return *chosen;
  for (const Abstract &side : {yes, no})
    if (side.kind == Abstract::Conflict && !heap.modelOf(side))
      return side;
  Object *model = heap.modelOf(yes);
  Object *other = heap.modelOf(no);
  bool areAlike = model && other && model->type == other->type && model->count == other->count;
  heap.conflicts.push_back(
      {callStack.frame->current, condition, yes, no, areAlike ? model : nullptr});
  budget.bytes += 2 * sizeof(Conflict);
  return {.kind = Abstract::Conflict, .slot = static_cast<int32_t>(heap.conflicts.size() - 1)};
}

void Joins::join(Fork *waiting, Value condition) {
  if (paths.gone) {
    paths.switchTo(waiting);
    return;
  }
  Fork other = paths.take(waiting);
  for (const auto &[cell, value] : other.saved)
    paths.write(*cell, choose(condition, value, cell->value));
  paths.current = paths.current && other.condition
                      ? dag.map(MapKind::Or, {other.condition, paths.current})
                      : Value();
}

void Joins::leave(Exit &exit) {
  arrive(exit);
  exit.waiting = paths.fork(paths.current);
  paths.gone = true;
  ++paths.jumps;
}

void Joins::arrive(Exit &exit) {
  if (Fork *waiting = std::exchange(exit.waiting, nullptr))
    join(waiting, waiting->condition);
}

} // namespace oblea::specializer
