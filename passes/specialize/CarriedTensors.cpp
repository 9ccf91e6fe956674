#include "passes/specialize/CarriedTensors.h"

namespace oblea::specializer {

using ir::MapKind;

/// The tensor, and all that a branch on data may have chosen it from.
static SmallVector<Object *> candidatesOf(Object &tensor) {
  SmallVector<Object *> all = Tensors::alternativesOf(*tensor.storage);
  all.push_back(&tensor);
  return all;
}

/// Counts the reads of a tensor's memory, and of all that it is Grad's copy of.
static size_t readsOf(Object &tensor) {
  size_t reads = 0;
  for (Object *candidate : candidatesOf(tensor))
    for (Object *link = candidate; link; link = link->storage->root->source)
      reads += link->storage->root->reads;
  return reads;
}

/// For two tensors from before the loop.
static bool mayShareMemory(Object &left, Object &right,
                           DenseSet<std::pair<Storage *, Storage *>> &seen) {
  Storage &one = *left.storage;
  Storage &other = *right.storage;
  if (&one == &other || !rt::checkStack())
    return true;
  if ((one.apartSince && one.apartSince == other.apartSince) || !seen.insert({&one, &other}).second)
    return false;
  if (one.choices.empty() && other.choices.empty())
    return left.origin().storage == right.origin().storage;
  bool splitsOther = one.choices.empty() || one.condition == other.condition;
  // The younger may have been chosen from what is known to be apart from the older.
  if (!one.choices.empty() && !other.choices.empty() && other.root->birth > one.root->birth &&
      !splitsOther)
    return llvm::any_of(other.choices,
                        [&](Object *side) { return mayShareMemory(left, *side, seen); });
  return llvm::any_of(llvm::seq<size_t>(2), [&](size_t side) {
    return mayShareMemory(one.choices.empty() ? left : *one.choices[side],
                          splitsOther ? *other.choices[side] : right, seen);
  });
}

bool CarriedTensors::Identity::absorb(const Identity &other) {
  auto before = std::tuple(older.size(), isNew, isView);
  older.insert_range(llvm::to_vector(other.older));
  isNew = isNew || other.isNew;
  isView = isView || other.isView;
  return before != std::tuple(older.size(), isNew, isView);
}

int64_t CarriedTensors::largest() const {
  int64_t size = 0;
  for (const Carry &carry : carries)
    size = std::max(size, ir::sizeOf(carry.contents));
  return size;
}

unsigned CarriedTensors::numberOf(Object &tensor) {
  older.insert(&tensor);
  return llvm::find(older, &tensor) - older.begin();
}

void CarriedTensors::add(Cell &cell) {
  Object *given = s.heap.deref(cell.value);
  Object *start = &given->whole();
  Value contents = round.carry(s.memory.read(*start));
  Abstract standIn = s.heap.newTensor(contents);
  carries.push_back(
      {&cell, start, standIn.object, contents, round.carry(s.dag.index(numberOf(*start)))});
  carries.back().open = given->isOpen() ? given : nullptr;
  s.paths.write(cell, withLengths(carries.back(), *standIn.object));
}

Abstract CarriedTensors::withLengths(const Carry &carry, Object &whole) {
  return carry.open ? s.lengths.wrap(whole, carry.open->lengths, carry.open->openedAt)
                    : Abstract::reference(&whole);
}

void CarriedTensors::addResult(Cell &cell) {
  Object *last = s.heap.deref(cell.value);
  Value blank = s.dag.zeros(last->shape(), s.scalars.typeOf(last->type->dtype));
  // The others are described by it, and not it by them.
  carries.insert(carries.begin(),
                 {&cell, nullptr, nullptr, round.carry(blank), round.carry(s.dag.index(-1))});
}

void CarriedTensors::begin() {
  roundNumber = round.carry(s.dag.index(0));
  // A read of a chosen tensor must reach those that it was chosen from, to count for them.
  ++s.paths.storageVersion;
  for (Object *start : older)
    readsBefore.push_back(readsOf(*start));
}

bool CarriedTensors::isChoice(Object &tensor) const {
  return !isOlder(tensor) && !tensor.parent && !tensor.storage->choices.empty();
}

Object &CarriedTensors::sideOf(Object &choice, size_t side) {
  return *s.heap.deref(Abstract::reference(choice.storage->choices[side]));
}

CarriedTensors::Carry *CarriedTensors::carryOf(Object &standIn) {
  Carry *found = std::ranges::find(carries, &standIn, &Carry::standIn);
  return found == carries.end() ? nullptr : found;
}

bool CarriedTensors::isNew(Object &tensor) {
  Object &root = *tensor.storage->root;
  return !isOlder(root) && !carryOf(root) && !root.source && !root.standsInFor &&
         tensor.storage->choices.empty() && !tensor.storage->sealedBy &&
         tensor.layout.isRowMajor() && !tensor.readOnly && !tensor.stopped.time &&
         made.try_emplace(tensor.storage, &tensor).first->second == &tensor;
}

SmallVector<Object *> CarriedTensors::leavesOf(Object &tensor) {
  llvm::SetVector<Object *> all;
  all.insert(&tensor);
  for (size_t next = 0; next < all.size(); ++next)
    for (size_t side = 0; side < 2 && isChoice(*all[next]); ++side)
      all.insert(&sideOf(*all[next], side));
  return llvm::filter_to_vector(all, [&](Object *each) { return !isChoice(*each); });
}

Value CarriedTensors::tagOf(Object &tensor) {
  // A choice is younger than its sides, so this finds their tags known, or leaves.
  if (Value known = tags.lookup(&tensor))
    return known;
  Value tag;
  if (Carry *carry = carryOf(tensor))
    tag = carry->tag;
  else if (isOlder(tensor))
    tag = s.dag.index(numberOf(tensor));
  else if (isChoice(tensor) && rt::checkStack())
    tag =
        s.dag.select(tensor.storage->condition, tagOf(sideOf(tensor, 0)), tagOf(sideOf(tensor, 1)));
  else
    tag = s.dag.map(MapKind::Sub, {roundNumber, s.dag.index(1 + std::ssize(tags))});
  return tags[&tensor] = tag;
}

void CarriedTensors::findIdentities() {
  for (bool grows = true; std::exchange(grows, false);) {
    for (Carry &carry : carries) {
      for (Object *leaf : leavesOf(*carry.last)) {
        Identity found;
        if (Carry *other = carryOf(*leaf)) {
          found = other->identity;
          found.older.insert(numberOf(*other->start));
        } else if (isOlder(*leaf)) {
          found.older.insert(numberOf(*leaf));
        } else {
          found.isNew = isNew(*leaf);
          found.isView = !found.isNew;
          if (found.isView)
            viewed.insert(leaf->storage);
        }
        grows = carry.identity.absorb(found) || grows;
      }
    }
  }
}

bool CarriedTensors::mayBeSame(Object &left, Object &right,
                               DenseSet<std::pair<Object *, Object *>> &seen) {
  if (!seen.insert({&left, &right}).second)
    return false;
  if (&left == &right || !rt::checkStack())
    return true;
  if (isChoice(left) || isChoice(right)) {
    bool goTogether =
        isChoice(left) && isChoice(right) && left.storage->condition == right.storage->condition;
    return llvm::any_of(llvm::seq<size_t>(2), [&](size_t side) {
      return mayBeSame(isChoice(left) ? sideOf(left, side) : left,
                       goTogether || !isChoice(left) ? sideOf(right, side) : right, seen);
    });
  }
  Carry *one = carryOf(left);
  Carry *other = carryOf(right);
  return one && other && shared.contains({one - carries.begin(), other - carries.begin()});
}

void CarriedTensors::findSharing() {
  for (size_t known = -1; std::exchange(known, shared.size()) != shared.size();) {
    for (unsigned one : llvm::seq<unsigned>(carries.size())) {
      for (unsigned other : llvm::seq(one)) {
        DenseSet<std::pair<Object *, Object *>> seen;
        if (mayBeSame(*carries[one].last, *carries[other].last, seen))
          shared.insert_range(std::array{std::pair(one, other), std::pair(other, one)});
      }
    }
  }
}

bool CarriedTensors::isWritten(Storage &storage) const {
  SmallVector<Object *> places = Tensors::alternativesOf(storage);
  places.push_back(storage.root);
  return llvm::any_of(places, [&](Object *place) {
    return s.paths.journal->before.contains(&place->storage->contents);
  });
}

/// A stand-in is only as good as the tensor itself while nothing else can see that one's memory.
std::optional<Obstacle> CarriedTensors::checkWrites() {
  const std::string reason = "it writes to a tensor that it reaches by changing names";
  if (llvm::any_of(older, [&](Object *each) { return isWritten(*each->storage); }) ||
      llvm::any_of(viewed, [&](Storage *each) { return isWritten(*each); }))
    return Obstacle{reason, true};
  if (!writes)
    return std::nullopt;
  bool isResultShared =
      !carries.front().start && shared.size() != 0 &&
      llvm::all_of(shared, [](auto pair) { return pair.first * pair.second == 0; });
  // A tensor from before the loop does not show what has been written to its stand-in.
  bool namesOlder = llvm::any_of(carries, [&](const Carry &carry) {
    return llvm::any_of(leavesOf(*carry.last), [&](Object *leaf) { return isOlder(*leaf); });
  });
  if (isSealed || (!shared.empty() && !isResultShared) || namesOlder)
    return Obstacle{reason};
  bool makesNew = llvm::any_of(carries, [](const Carry &carry) { return carry.identity.isNew; });
  auto isAlone = [&](Object *tensor) {
    Storage &storage = *tensor->storage;
    rt::Object *real = tensor->origin().storage->root->real;
    return storage.copied.empty() && !storage.neighbours && !storage.stamps.value.node &&
           !storage.sealedBy && (!real || s.heap.sharersOf(real).size() == 1) &&
           !tensor->readOnly && tensor->layout.isRowMajor() && tensor->variants.empty() &&
           // What outlives the call would have to be carried besides.
           !(makesNew && (tensor->source || storage.root->real));
  };
  SmallVector<Object *> starts;
  for (const Carry &carry : carries) {
    if (!carry.start)
      continue;
    DenseSet<std::pair<Storage *, Storage *>> seen;
    if (!llvm::all_of(candidatesOf(*carry.start), isAlone) ||
        llvm::any_of(starts,
                     [&](Object *other) { return mayShareMemory(*carry.start, *other, seen); }))
      return Obstacle{reason, true};
    starts.push_back(carry.start);
  }
  return std::nullopt;
}

void CarriedTensors::keepRemains() {
  for (Carry &owner : carries) {
    if (!owner.start)
      continue;
    owner.remains = round.carry(owner.contents.getDefiningOp()->getOperand(0));
    Value next = owner.remains;
    Value number = s.dag.index(numberOf(*owner.start));
    for (const Carry &holder : carries)
      if (holder.start && ir::shapeOf(holder.contents) == ir::shapeOf(next) &&
          ir::elementOf(holder.contents) == ir::elementOf(next))
        next = s.dag.select(s.dag.map(MapKind::Eq, {holder.tag, number}),
                            s.memory.read(*holder.standIn), next);
    round.carryOn(owner.remains, next);
  }
}

Cell *CarriedTensors::holderOf(const Object &stored) const {
  const Carry *holder = std::ranges::find(carries, &stored, &Carry::last);
  return holder == carries.end() ? nullptr : holder->cell;
}

bool CarriedTensors::isApart(Object &stored) {
  if (stored.parent || !isNew(stored))
    return false;
  // In the next round, a holder's stand-in is the row before.
  for (const Carry &holder : carries) {
    if (holder.last != &stored && llvm::is_contained(leavesOf(*holder.last), &stored))
      return false;
    auto keepsRowBefore = [&](const Carry &other) {
      return llvm::is_contained(leavesOf(*other.last), holder.standIn);
    };
    if (holder.last == &stored && (writes || llvm::any_of(carries, keepsRowBefore)))
      return false;
  }
  return true;
}

std::optional<Obstacle> CarriedTensors::end(ArrayRef<Object *> stored) {
  bool isRead =
      !llvm::equal(readsBefore, llvm::map_range(older.getArrayRef().take_front(readsBefore.size()),
                                                [](Object *each) { return readsOf(*each); }));
  for (Carry &carry : carries) {
    const Abstract &value = carry.cell->value;
    carry.last = value.object ? s.heap.deref(value) : nullptr;
    if (carry.open && carry.last) {
      auto areEqual = [&](const Abstract &one, const Abstract &other) {
        return s.ranges.areEqual(one, other);
      };
      if (!llvm::equal(carry.open->lengths, carry.last->lengths, areEqual))
        s.heap.close(*carry.open);
      carry.last = &carry.last->whole();
    }
    if (!carry.last || carry.last->shape() != ir::shapeOf(carry.contents))
      return Obstacle{"a tensor changes its shape from round to round", true};
    writes = writes || (carry.standIn && carry.standIn->modified);
  }
  findIdentities();
  findSharing();
  bool areApart = viewed.empty() && llvm::all_of(stored, [&](Object *tensor) {
                    return llvm::count(stored, tensor) == 1 && isApart(*tensor);
                  });
  for (Object *tensor : areApart ? ArrayRef<Object *>() : stored)
    viewed.insert(tensor->storage);
  isSealed = !viewed.empty();
  if (writes && isRead)
    return Obstacle{"it writes to a tensor that it also reads by another name", true};
  if (std::optional<Obstacle> obstacle = checkWrites())
    return obstacle;
  for (Carry &carry : carries) {
    round.carryOn(carry.contents, s.memory.read(*carry.last));
    round.carryOn(carry.tag, tagOf(*carry.last));
  }
  round.carryOn(roundNumber, s.dag.map(MapKind::Sub, {roundNumber, s.dag.index(std::ssize(tags))}));
  if (writes)
    keepRemains();
  return std::nullopt;
}

std::optional<SmallVector<std::pair<Cell *, Abstract>>> CarriedTensors::finish(bool isEntered) {
  auto is = [&](const Carry &carry, Value tag) {
    return s.dag.map(MapKind::Eq, {round.resultOf(carry.tag), tag});
  };
  // If the tensors only change places, each has ended up under one of the names.
  bool onlyMoves = llvm::all_of(
      carries, [](const Carry &carry) { return carry.start && !carry.identity.isNew; });
  for (const Carry &owner : carries) {
    if (!owner.remains)
      continue;
    Value contents = onlyMoves ? Value() : round.resultOf(owner.remains);
    unsigned number = numberOf(*owner.start);
    for (const Carry &holder : carries)
      if (onlyMoves && (&holder == &owner || holder.identity.older.contains(number)))
        contents = contents ? s.dag.select(is(holder, s.dag.index(number)),
                                           round.resultOf(holder.contents), contents)
                            : round.resultOf(holder.contents);
    if (!s.assignments.assign(*owner.start, {contents}))
      return std::nullopt;
  }

  SmallVector<std::pair<Cell *, Abstract>> values;
  uint64_t now = ++s.paths.clock;
  for (auto [position, carry] : llvm::enumerate(carries)) {
    Identity identity = carry.identity;
    if (carry.start && !isEntered)
      identity.older.insert(numberOf(*carry.start));
    Object *tensor = nullptr;
    if (identity.isView)
      tensor = s.heap.newStandIn(round.resultOf(carry.contents), loop);
    else if (identity.isNew || identity.older.empty())
      tensor = s.heap.newTensor(round.resultOf(carry.contents)).object;
    if (tensor && isSealed)
      tensor->storage->sealedBy = loop;
    auto orElse = [&](Value tag, Object &other) {
      if (other.shape() == ir::shapeOf(carry.contents))
        tensor = tensor ? s.memory.chooseTensor(is(carry, tag), other, *tensor).object : &other;
    };
    for (unsigned other = 0; other < position && identity.isNew; ++other)
      if (shared.contains({other, position}) && carries[other].identity.isNew)
        orElse(round.resultOf(carries[other].tag), *values[other].second.object);
    for (unsigned number : identity.older)
      orElse(s.dag.index(number), *older[number]);
    // `checkWrites` has found that no two started as one.
    if (writes && shared.empty() && !older.contains(tensor))
      tensor->storage->apartSince = now;
    values.emplace_back(carry.cell, Abstract::reference(tensor));
  }
  for (auto [carry, value] : llvm::zip(carries, values))
    value.second = withLengths(carry, *value.second.object);
  if (!isSealed)
    return values;
  for (Object *tensor : older)
    viewed.insert(tensor->storage);
  for (Storage *storage : viewed) {
    storage->sealedBy = loop;
    for (Object *side : Tensors::alternativesOf(*storage))
      side->storage->sealedBy = loop;
  }
  return values;
}

} // namespace oblea::specializer
