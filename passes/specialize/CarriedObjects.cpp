#include "passes/specialize/CarriedObjects.h"

namespace oblea::specializer {

using ir::MapKind;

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
  // A chain of such objects, as in a linked list, would never end.
  for (const Carry &carry : carries)
    if (carry.standIn && carry.standIn->type->isCyclic &&
        llvm::any_of(carry.standIn->cells, [&](auto &field) { return &field.second == &cell; }))
      return false;
  Abstract tag = Abstract::constant(-1 - std::ssize(carries));
  carries.push_back({&cell, start, nullptr, {tag, birth}, tag});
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
  DenseMap<Object *, Abstract> tags;
  for (const Carry &carry : carries)
    tags[carry.standIn] = carry.tag.value;
  isShared = false;
  Abstract count = made.value;
  // All is read before anything is written. A field's carry comes after that of its object.
  llvm::MapVector<Cell *, Abstract> next;
  for (Carry &carry : carries) {
    Abstract last = next.contains(carry.cell) ? next[carry.cell] : carry.cell->value;
    Object *model = s.heap.modelOf(last);
    if (!model || model->type != carry.standIn->type || model->count != carry.standIn->count)
      return unlike;
    auto sides = s.choices.sidesOf(last);
    for (Object *side : llvm::make_first_range(sides)) {
      if (tags.contains(side)) {
        isShared = isShared || side != carry.standIn;
        continue;
      }
      if (side->birth <= s.mode.round->start || side->source)
        return unlike;
      tags[side] = count;
      count = s.scalars.compute(MapKind::Add, {count, Abstract::constant(1)});
    }
    carry.mayStay = sides.contains(carry.standIn);
    for (auto &[index, cell] : carry.standIn->cells) {
      Result field =
          s.choices.read(last, [&](Object &side) { return s.heap.cellAt(side, index).value; });
      if (!field)
        return unlike;
      next[&cell] = *field;
    }
    Result tag = s.choices.read(last, [&](Object &side) { return tags.at(&side); });
    if (!tag)
      return unlike;
    next[&carry.tag] = *tag;
  }
  next[&made] = count;
  for (auto [cell, value] : next)
    if (value != cell->value)
      s.paths.write(*cell, value);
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
    auto orElse = [&](const Abstract &tag, const Abstract &other) {
      Abstract isOther = s.scalars.compute(MapKind::Eq, {carry.tag.value, tag});
      last = !isOther.isKnown() ? s.joins.choose(isOther.node, other, last)
             : isOther.bits     ? other
                                : last;
    };
    auto isAlike = [&](const Carry &other) {
      return other.standIn->type == carry.standIn->type &&
             other.standIn->count == carry.standIn->count;
    };
    // Of the cells that hold one new object, the first one's stand-in becomes that object.
    for (auto other =
             std::make_reverse_iterator(std::ranges::find(carries, carry.cell, &Carry::cell));
         isShared && other != carries.rend(); ++other)
      if (isAlike(*other))
        orElse(other->tag.value, Abstract::reference(other->standIn));
    for (const Carry &other : carries)
      if (&other == &carry ? isShared || carry.mayStay || !isEntered : isShared && isAlike(other))
        orElse(other.firstTag, other.start);
    s.paths.write(*carry.cell, last);
  }
}

} // namespace oblea::specializer
