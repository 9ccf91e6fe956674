#include "passes/specialize/CarriedItems.h"

namespace oblea::specializer {

using ir::MapKind;

/// The value as the only row of a stack.
static Value asRow(DagBuilder &dag, Value value) {
  Shape shape(ir::shapeOf(value));
  shape.insert(shape.begin(), 1);
  return dag.reshape(value, shape);
}

void CarriedItems::begin(Round &newRound, const Counter *newCounter, Value standIn) {
  round = &newRound;
  counter = newCounter;
  counted = standIn;
  reads.clear();
  sources.clear();
  stacks.clear();
}

std::optional<CarriedItems::Positions> CarriedItems::positionsOf(const Abstract &index) {
  std::optional<Range> range = s.ranges.rangeOf(index);
  if (!counter || !range || range->base != counted || s.scalars.pin(range->holds, "") != 1)
    return std::nullopt;
  int64_t step = s.scalars.pin(range->scale, "").value() * s.scalars.pin(counter->step, "").value();
  return Positions{s.scalars.pin(step > 0 ? range->low : range->high, "").value(), step};
}

Value CarriedItems::itemAt(Object &array, int64_t position, Value model) {
  if (position < 0 || position >= array.count)
    return {};
  size_t before = array.reads;
  Cell &cell = s.heap.cellAt(array, position);
  array.reads = before;
  Object *tensor = cell.value.object ? s.heap.deref(cell.value) : nullptr;
  // What the round has put there does not come before the loop.
  if (!tensor || tensor->birth > s.mode.round->start || s.paths.journal->before.contains(&cell) ||
      tensor->layout.rank == rt::maxRank || (model && tensor->shape() != ir::shapeOf(model)))
    return {};
  sources.insert(tensor->storage);
  for (Object *side : Tensors::alternativesOf(*tensor->storage))
    sources.insert(side->storage);
  return s.memory.read(*tensor);
}

Result CarriedItems::read(Object &array, const Abstract &index) {
  for (const RoundScope::Item &item : s.mode.round->stored)
    if (item.array == &array && s.ranges.areEqual(item.index, index))
      return Abstract::reference(item.tensor);
  const Read *known = llvm::find_if(reads, [&](const Read &other) {
    return other.array == &array && s.ranges.areEqual(other.index, index);
  });
  if (known == reads.end()) {
    std::optional<Positions> positions = positionsOf(index);
    Value first = positions ? itemAt(array, positions->first) : Value();
    if (!first) {
      s.scalars.pin(index, "the choice of an object");
      return std::nullopt;
    }
    known = &reads.emplace_back(&array, index, *positions, round->carry(first));
  }
  return Abstract::reference(s.heap.newStandIn(known->standIn, loop));
}

bool CarriedItems::needsAnotherTry() {
  return llvm::count_if(s.mode.round->stored, [&](const RoundScope::Item &item) {
           return readsOfArrays.try_emplace(item.array, item.array->reads).second;
         }) != 0;
}

bool CarriedItems::stack(const RoundScope::Item &item) {
  auto [array, index, tensor] = item;
  std::optional<Positions> positions = positionsOf(index);
  if (!positions || std::abs(positions->step) != 1 || array->real || array->source ||
      !array->copies.empty() || array->stack.rows || array->reads != readsOfArrays.at(array) ||
      array->birth <= privateFrom || tensor->layout.rank == rt::maxRank ||
      std::ranges::count(s.mode.round->stored, array, &RoundScope::Item::array) != 1)
    return false;
  int64_t count = s.scalars.pin(counter->rounds.value(), "").value();
  int64_t first = positions->step > 0 ? positions->first : positions->first - count + 1;
  Window row(asRow(s.dag, s.memory.read(*tensor)));
  row.starts[0] = s.dag.map(MapKind::Sub, {index.node, s.dag.index(first)});
  Value rows = round->carry(
      s.dag.zeros(withExtent(ir::shapeOf(row.part), 0, count), ir::elementOf(row.part)));
  round->carryOn(rows, row.writeInto(s.dag, rows));
  stacks.push_back({item, {rows, first, loop}, positions->first + (count - 1) * positions->step});
  return true;
}

bool CarriedItems::carryOn(const Read &read) {
  // Joining the items costs a copy of each, which pays once there are too many to unroll.
  constexpr int64_t fewestJoined = 64;
  constexpr int64_t longestLag = 16;
  auto [first, step] = read.positions;
  const auto *item = std::ranges::find(s.mode.round->stored, read.array, &RoundScope::Item::array);
  if (item != s.mode.round->stored.end()) {
    Positions stored = positionsOf(item->index).value();
    int64_t lag = (stored.first - first) * step;
    if (stored.step != step || lag > longestLag)
      return false;
    Value later = read.standIn;
    for (int64_t ahead = 1; ahead < lag; ++ahead) {
      Value start = itemAt(*read.array, first + ahead * step, read.standIn);
      if (!start)
        return false;
      Value next = round->carry(start);
      round->carryOn(std::exchange(later, next), next);
    }
    if (lag > 0) {
      round->carryOn(later, s.memory.read(*item->tensor));
      return item->tensor->shape() == ir::shapeOf(later);
    }
  }
  int64_t count = s.scalars.pin(counter->rounds.value(), "").value();
  // Joining copies the tensors in every call, which for a model's weights is most of its work.
  constexpr int64_t largestCopied = 1 << 14;
  constexpr int64_t mostUnrolled = 1024;
  if (count < fewestJoined || (ir::sizeOf(read.standIn) > largestCopied && count <= mostUnrolled))
    return false;
  SmallVector<Value> pieces;
  for (int64_t number = 0; number < count; ++number) {
    Value piece = itemAt(*read.array, first + number * step, read.standIn);
    if (!piece || !s.budget.checkLimits())
      return false;
    pieces.push_back(asRow(s.dag, piece));
  }
  Value done = round->carry(s.dag.index(0));
  Value next = s.dag.map(MapKind::Min,
                         {s.dag.map(MapKind::Add, {done, s.dag.index(1)}), s.dag.index(count - 1)});
  round->carryOn(done, next);
  round->carryOn(read.standIn, s.dag.reshape(s.dag.slice(s.dag.concat(pieces, 0), 0, next, 1),
                                             ir::shapeOf(read.standIn)));
  return true;
}

std::optional<Obstacle> CarriedItems::end(bool runsAll) {
  for (const RoundScope::Item &item : s.mode.round->stored)
    if (!runsAll || !stack(item))
      return Obstacle{"it stores tensors in an array, other than one after the other"};
  auto isWritten = [&](Storage *each) { return s.paths.journal->before.contains(&each->contents); };
  if (!llvm::all_of(reads, [&](const Read &read) { return carryOn(read); }) ||
      llvm::any_of(sources, isWritten))
    return Obstacle{"it takes another tensor of an array in each round"};
  return std::nullopt;
}

void CarriedItems::finish(const CarriedTensors &tensors) {
  for (const Read &read : reads)
    ++read.array->reads;
  for (Storage *source : sources)
    source->sealedBy = loop;
  for (auto [item, stack, last] : stacks) {
    Object *array = item.array;
    stack.rows = round->resultOf(stack.rows);
    stack.loop = tensors.areStoredApart() ? nullptr : loop;
    array->stack = stack;
    array->cells.erase(array->cells.lower_bound(stack.first),
                       array->cells.lower_bound(stack.first + ir::shapeOf(stack.rows)[0]));
    if (Cell *holder = stack.loop ? nullptr : tensors.holderOf(*item.tensor))
      array->cells[last] = {holder->value, array->birth};
  }
}

} // namespace oblea::specializer
