// Vmap. The function runs once, on the item at an unknown position. That stands for all positions
// if it has no effects; if not, everything is put back, and the items run one by one.
#include "passes/autodiff/Paths.h"
#include "passes/specialize/Calls.h"
#include "passes/specialize/Leaves.h"

#include "llvm/Support/SaveAndRestore.h"

namespace oblea::specializer {

using Nodes = std::optional<SmallVector<Value>>;

/// Gives the values for all positions, and makes each check since `firstCheck` report the first
/// item that fails it.
static SmallVector<Value> batch(Specializer &s, Value position, int64_t count,
                                SmallVector<Value> values, size_t firstCheck) {
  if (count == 0) {
    s.checking.checks.resize(firstCheck);
    return llvm::map_to_vector(values, [&](Value value) {
      Shape shape = {0};
      llvm::append_range(shape, ir::shapeOf(value));
      return s.dag.zeros(shape, ir::elementOf(value));
    });
  }
  size_t results = values.size();
  for (const Check &check : llvm::drop_begin(s.checking.checks, firstCheck)) {
    values.push_back(check.condition);
    values.append(check.values);
  }
  if (values.empty())
    return values;
  Value positions = s.dag.iota({count});
  SmallVector<Value> columns(s.dag.batch(position, positions, values));
  for (Value *next = columns.begin() + results;
       Check &check : llvm::drop_begin(s.checking.checks, firstCheck)) {
    Value first = s.dag.reduceToScalar(ir::ReduceKind::Min,
                                       s.dag.select(*next, positions, s.dag.index(count - 1)));
    auto atFirst = [&] { return s.dag.reshape(s.dag.slice(*next++, 0, first, 1), {}); };
    check.condition = atFirst();
    check.allPass = nullptr;
    std::ranges::generate(check.values, atFirst);
  }
  columns.truncate(results);
  return columns;
}

/// `run` calls the function, and gives the nodes of its result if those can be batched. It is told
/// the time. Gives nothing if the items have to run one by one.
static Nodes tryAtOnce(Specializer &s, Value position, int64_t count,
                       llvm::function_ref<Nodes(uint64_t)> run) {
  size_t firstCheck = s.checking.checks.size();
  size_t outerForks = s.paths.forks.size();
  Fork *before = s.paths.fork(s.paths.current);
  llvm::SaveAndRestore trial(s.mode.batchStart, before->birth);
  Nodes values = run(before->birth);
  if (values && !s.paths.gone && before->saved.empty()) {
    s.paths.take(before);
    return batch(s, position, count, *values, firstCheck);
  }
  // Running out of room would only happen again.
  s.interpreter.unwinding =
      s.interpreter.unwinding &&
      llvm::is_contained({ErrorCode::Limit, ErrorCode::Interrupted, ErrorCode::StackOverflow},
                         rt::pendingError().code);
  s.paths.forks.resize(outerForks + 1);
  s.paths.switchTo(before);
  s.checking.checks.resize(firstCheck);
  s.interpreter.pureCalls.clear();
  return std::nullopt;
}

static bool hasGivenUp(Specializer &s) {
  return s.request.missingStatics || s.interpreter.unwinding;
}

/// A scalar, or a new object of scalars.
static Nodes scalarsOf(Specializer &s, const Abstract &value, const TypeInfo &type,
                       uint64_t start) {
  if (value.kind < Abstract::Reference)
    return SmallVector<Value>{s.scalars.nodeOf(value)};
  Object *object = value.object;
  if (!object || object->type != &type || !object->is(TypeInfo::Instance) ||
      object->birth <= start || object->count == 0)
    return std::nullopt;
  SmallVector<Value> fields;
  for (int64_t i = 0; i < object->count; ++i) {
    const Abstract &field = s.heap.cellAt(*object, i).value;
    if (field.kind >= Abstract::Reference)
      return std::nullopt;
    fields.push_back(s.scalars.nodeOf(field));
  }
  return fields;
}

Result overArrays(Specializer &s, ir::TransformOp op, Operation *target, Arguments arguments) {
  Arguments bound = arguments.take_front(op.getBound());
  SmallVector<Object *> arrays;
  for (const Abstract &argument : arguments.drop_front(bound.size())) {
    if (!arrays.emplace_back(s.heap.deref(argument)))
      return std::nullopt;
    if (arrays.back()->count != arrays[0]->count)
      return fault(ErrorCode::Shape, "Vmap needs arrays of one length, not " +
                                         Twine(arrays[0]->count) + " and " +
                                         Twine(arrays.back()->count));
  }
  const TypeInfo &type = s.program.typeOf(op.getType().getResult(0));
  int64_t count = arrays[0]->count;
  if (count >= 2 && llvm::none_of(arrays, std::mem_fn(&Object::holdsObjects))) {
    Value position = s.dag.variable(s.dag.index(0));
    Nodes columns = tryAtOnce(s, position, count, [&](uint64_t start) -> Nodes {
      SmallVector<Abstract> row(bound);
      for (Object *array : arrays)
        row.push_back(Abstract::data(
            s.dag.reshape(s.dag.slice(s.arrayItems.itemsOf(*array), 0, position, 1), {})));
      Result value = s.interpreter.call(target, row);
      return value && !s.paths.gone ? scalarsOf(s, *value, *type.item, start) : std::nullopt;
    });
    if (columns) {
      Object *results = s.heap.newObject(type, count);
      results->columns.assign(columns->begin(), columns->end());
      return Abstract::reference(results);
    }
    if (hasGivenUp(s))
      return std::nullopt;
  }
  SmallVector<Abstract> results;
  for (int64_t i = 0; i < count && !s.paths.gone; ++i) {
    SmallVector<Abstract> row(bound);
    for (Object *array : arrays)
      row.push_back(s.heap.cellAt(*array, i).value);
    Result result = s.interpreter.call(target, row);
    if (!result)
      return std::nullopt;
    results.push_back(*result);
  }
  return Abstract::reference(s.heap.newFilled(type, results));
}

namespace {

class AxisMap {
public:
  AxisMap(Specializer &s, ir::TransformOp op, Operation *target, Arguments arguments)
      : s(s), op(op), target(target), arguments(arguments),
        type(s.program.typeOf(op.getType().getResult(0))) {}

  Result run() {
    Value position = s.dag.variable(s.dag.index(0));
    std::optional<SmallVector<Abstract>> row = itemsAt([&](const Leaf &leaf, int64_t axis) {
      Shape shape(ir::shapeOf(leaf.node));
      shape.erase(shape.begin() + axis);
      return leafOf(s,
                    count == 0 ? s.dag.zeros(shape, ir::elementOf(leaf.node))
                               : s.dag.reshape(s.dag.slice(leaf.node, axis, position, 1), shape),
                    leaf.wanted);
    });
    if (!row)
      return std::nullopt;
    if (count < 0)
      return fault(ErrorCode::Shape, "Vmap has found no tensor in the arguments that it maps");
    Nodes own;
    Nodes all = tryAtOnce(s, position, count, [&](uint64_t) { return own = resultFor(*row); });
    if (!all)
      return hasGivenUp(s) ? std::nullopt : oneByOne();
    return assemble(*all, [&](size_t leaf) {
      return (*own)[leaf] == position ||
             nodesBetween(s.dag, position, (*own)[leaf], std::nullopt).size() > 1;
    });
  }

private:
  /// The function's arguments, with each tensor that is mapped replaced. Finds `count`.
  std::optional<SmallVector<Abstract>>
  itemsAt(llvm::function_ref<Abstract(const Leaf &, int64_t axis)> take) {
    SmallVector<Abstract> row(arguments);
    for (auto [number, written] : llvm::enumerate(op.getAxesAttr())) {
      auto along = dyn_cast<mlir::IntegerAttr>(written);
      if (!along)
        continue;
      size_t at = op.getBound() + number;
      auto replace = [&](const Leaf &leaf) -> Result {
        if (!leaf.value.object || !leaf.value.object->storage)
          return leaf.value;
        std::optional<int64_t> axis = checkAxis(leaf, along.getInt());
        return axis ? Result(take(leaf, *axis)) : std::nullopt;
      };
      Result item = s.heap.modelOf(row[at]) || s.heap.deref(row[at])
                        ? mapLeaves(s, row[at],
                                    s.program.typeOf(ir::signatureOf(target).getInput(at)), replace)
                        : std::nullopt;
      if (!item)
        return std::nullopt;
      row[at] = *item;
    }
    return row;
  }

  std::optional<int64_t> checkAxis(const Leaf &leaf, int64_t written) {
    ArrayRef<int64_t> shape = ir::shapeOf(leaf.node);
    if (!leaf.wanted.isReference() && shape.size() != 1)
      return fault(ErrorCode::Shape,
                   "Vmap takes a scalar's values as a tensor of rank 1, not of shape " +
                       rt::toString(dims(shape)));
    std::optional<int64_t> axis = rt::resolveAxis(written, dims(shape));
    if (axis && count >= 0 && shape[*axis] != count)
      return fault(ErrorCode::Shape, "Vmap needs axes of one length, not " + Twine(count) +
                                         " and " + Twine(shape[*axis]));
    count = axis ? shape[*axis] : count;
    return axis;
  }

  /// Calls the function, and gives the leaves of its result.
  Nodes resultFor(Arguments row) {
    uint64_t start = s.paths.clock;
    result = s.interpreter.call(target, row);
    if (!result || s.paths.gone)
      return std::nullopt;
    SmallVector<Value> nodes;
    bool hasClosure = false;
    Result visited = mapLeaves(
        s, *result, type,
        [&](const Leaf &leaf) -> Result {
          nodes.push_back(leaf.node);
          return leaf.value;
        },
        [&](Object &object) {
          hasClosure |= object.is(TypeInfo::Function) && object.birth > start && object.count != 0;
          return false;
        });
    if (hasClosure)
      return fault(ErrorCode::UnsupportedBody,
                   "under Vmap, a function cannot return a lambda that captures");
    return visited ? Nodes(nodes) : std::nullopt;
  }

  /// Here the items are views, so that what is written to them stays.
  Result oneByOne() {
    if (count == 0)
      return fault(ErrorCode::Shape, "Vmap has no items from which to tell the result's shape");
    std::vector<SmallVector<Value>> rows;
    for (int64_t i = 0; i < count; ++i) {
      std::optional<SmallVector<Abstract>> row = itemsAt([&](const Leaf &leaf, int64_t axis) {
        Object &whole = *s.heap.deref(leaf.value);
        Shape shape(whole.shape());
        shape.erase(shape.begin() + axis);
        Object *view =
            s.memory.newView(*s.memory.window(whole, axis, Abstract::constant(i), 1), shape);
        return leaf.wanted.isReference() ? Abstract::reference(view)
                                         : s.scalars.scalarOf(s.memory.read(*view));
      });
      Nodes nodes = row ? resultFor(*row) : std::nullopt;
      if (!nodes)
        return s.paths.gone ? result : std::nullopt;
      if (!rows.empty() &&
          mlir::ValueRange(*nodes).getTypes() != mlir::ValueRange(rows[0]).getTypes())
        return fault(ErrorCode::Shape, "Vmap needs results of one shape for all items");
      rows.push_back(std::move(*nodes));
    }
    auto stacks = llvm::map_to_vector(llvm::seq(rows[0].size()), [&](size_t leaf) {
      Shape shape = {1};
      llvm::append_range(shape, ir::shapeOf(rows[0][leaf]));
      return s.dag.concat(
          llvm::map_to_vector(rows,
                              [&](const auto &row) { return s.dag.reshape(row[leaf], shape); }),
          0);
    });
    return assemble(stacks, [&](size_t leaf) {
      return llvm::any_of(rows, [&](const auto &row) { return row[leaf] != rows[0][leaf]; });
    });
  }

  /// The last result, with all items' values in place of its leaves.
  Result assemble(ArrayRef<Value> stacks, llvm::function_ref<bool(size_t)> differs) {
    size_t next = 0;
    return mapLeaves(s, result.value(), type, [&](const Leaf &leaf) -> Result {
      Value stack = stacks[next++];
      if (leaf.wanted.kind == TypeInfo::Tensor)
        return rt::checkShape(dims(ir::shapeOf(stack))) ? Result(s.heap.newTensor(stack))
                                                        : std::nullopt;
      if (differs(next - 1))
        return fault(ErrorCode::UnsupportedBody,
                     "under Vmap, a field of type " + leaf.wanted.name +
                         " differs between the items; make it a tensor, return it in a tuple, or "
                         "mark it @Frozen if it needs no gradient");
      return leaf.value;
    });
  }

  Specializer &s;
  ir::TransformOp op;
  Operation *target;
  Arguments arguments;
  const TypeInfo &type;
  int64_t count = -1;
  Result result;
};

} // namespace

Result overAxes(Specializer &s, ir::TransformOp op, Operation *target, Arguments arguments) {
  return AxisMap(s, op, target, arguments).run();
}

} // namespace oblea::specializer
