#include "passes/specialize/Paths.h"

namespace oblea::specializer {

using ir::MapKind;

void Paths::write(Cell &cell, Abstract value) {
  // What a fork has saved, the older ones that can see the cell have saved too.
  for (const std::unique_ptr<Fork> &waiting : llvm::reverse(forks))
    if (cell.birth >= waiting->birth || !waiting->saved.try_emplace(&cell, cell.value).second)
      break;
  change(cell, value);
}

void Paths::writeForAll(Cell &cell, Abstract value) {
  // A trial of Vmap finds out from its fork what has been written.
  if (cell.birth < mode.batchStart)
    write(cell, value);
  else
    change(cell, value);
}

void Paths::undo() {
  for (const auto &[cell, before] : journal->before)
    *cell = before;
  journal->before.clear();
  ++heapVersion;
  ++storageVersion;
}

void Paths::change(Cell &cell, Abstract value) {
  if (journal && cell.birth < journal->start)
    journal->before.try_emplace(&cell, cell);
  oldestWrite = std::min(oldestWrite, cell.birth);
  storageVersion += cell.isStorage;
  cell.value = value;
  cell.written = true;
}

Fork *Paths::fork(Value condition) {
  return forks.emplace_back(std::make_unique<Fork>(Fork{condition, ++clock})).get();
}

Fork Paths::take(Fork *waiting) {
  Fork taken = std::move(*waiting);
  forks.erase(std::ranges::lower_bound(forks, taken.birth, {}, &Fork::birth));
  heapVersion += !taken.saved.empty();
  return taken;
}

void Paths::switchTo(Fork *waiting) {
  Fork next = take(waiting);
  for (const auto &[cell, value] : next.saved)
    write(*cell, value);
  current = next.condition;
  gone = false;
}

Value Paths::onThisPath(Value condition) {
  return current ? dag.map(MapKind::And, {current, condition}) : condition;
}

} // namespace oblea::specializer
