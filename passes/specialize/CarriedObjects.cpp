#include "passes/specialize/CarriedObjects.h"

namespace oblea::specializer {

bool CarriedObjects::holds(const Cell &cell) const {
  return std::ranges::count(carries, &cell, &Carry::cell) != 0;
}

bool CarriedObjects::standsIn(const Object *object) const {
  return object && std::ranges::count(carries, object, &Carry::standIn) != 0;
}

bool CarriedObjects::add(Cell &cell, const Abstract &start) {
  constexpr int64_t mostItems = 256;
  Object *model = s.heap.modelOf(start);
  if (!model || model->count > mostItems || std::ssize(carries) >= mostItems)
    return false;
  carries.push_back({&cell, start, nullptr, {Abstract::constant(1, DType::Bool), birth}});
  return true;
}

bool CarriedObjects::prepare() {
  for (Carry &carry : carries) {
    if (carry.standIn)
      continue;
    Object &model = *s.heap.modelOf(carry.start);
    carry.standIn = s.heap.newObject(*model.type, model.count);
    carry.standIn->birth = birth;
    for (int64_t i = 0; i < model.count; ++i) {
      Result first =
          s.choices.read(carry.start, [&](Object &side) { return s.heap.cellAt(side, i).value; });
      if (!first)
        return false;
      carry.standIn->cells[i] = {*first, birth, true};
    }
  }
  return true;
}

void CarriedObjects::begin() {
  for (Carry &carry : carries)
    s.paths.write(*carry.cell, Abstract::reference(carry.standIn));
}

std::optional<Obstacle> CarriedObjects::end() {
  auto isWritten = [&](Object *object) {
    return s.mode.round->arrays.contains(object) ||
           s.paths.journal->before.contains(&object->items) ||
           llvm::any_of(llvm::make_second_range(object->cells),
                        [&](Cell &cell) { return s.paths.journal->before.contains(&cell); });
  };
  for (Carry &carry : carries)
    if (carry.standIn->modified ||
        llvm::any_of(llvm::make_first_range(s.choices.sidesOf(carry.start)), isWritten))
      return Obstacle{"it both replaces an object and writes to it", true};

  Obstacle unlike{"a variable or a field refers to another object in each round", true};
  DenseSet<Object *> taken;
  // A field's carry comes after that of its object, and so finds the new object's field.
  for (Carry &carry : carries) {
    Abstract last = carry.cell->value;
    Object *model = s.heap.modelOf(last);
    if (!model || model->type != carry.standIn->type || model->count != carry.standIn->count)
      return unlike;
    auto sides = s.choices.sidesOf(last);
    for (Object *side : llvm::make_first_range(sides))
      if (side != carry.standIn &&
          (side->birth <= s.mode.round->start || side->source || !taken.insert(side).second))
        return unlike;
    SmallVector<Abstract> fields;
    for (int64_t i = 0; i < model->count; ++i) {
      Result field =
          s.choices.read(last, [&](Object &side) { return s.heap.cellAt(side, i).value; });
      if (!field)
        return unlike;
      fields.push_back(*field);
    }
    for (auto [field, entry] : llvm::zip(fields, carry.standIn->cells))
      if (field != entry.second.value)
        s.paths.write(entry.second, field);
    Value stays = sides.lookup(carry.standIn);
    carry.mayStay = static_cast<bool>(stays);
    s.paths.write(carry.isStart,
                  stays
                      ? s.scalars.compute(ir::MapKind::And,
                                          {carry.isStart.value, Abstract::data(stays)}, DType::Bool)
                      : Abstract::constant(0, DType::Bool));
  }
  return std::nullopt;
}

Cell *CarriedObjects::holderOf(const Abstract &object, const Fork &path) const {
  for (const Carry &carry : carries) {
    auto saved = path.saved.find(carry.cell);
    if (object == (saved == path.saved.end() ? carry.cell->value : saved->second))
      return carry.cell;
  }
  return nullptr;
}

void CarriedObjects::finish(bool isEntered) {
  for (Carry &carry : carries) {
    Abstract last = Abstract::reference(carry.standIn);
    if (carry.mayStay || !isEntered)
      last = carry.isStart.value == Abstract::constant(1, DType::Bool)
                 ? carry.start
                 : s.joins.choose(s.scalars.nodeOf(carry.isStart.value), carry.start, last);
    s.paths.write(*carry.cell, last);
  }
}

} // namespace oblea::specializer
