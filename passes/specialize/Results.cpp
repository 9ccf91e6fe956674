#include "passes/specialize/Results.h"

#include "passes/specialize/ChoiceLifter.h"
#include "runtime/plan/Names.h"

namespace oblea::specializer {

namespace {

using rt::Node;

class ResultBuilder {
public:
  explicit ResultBuilder(Specializer &specializer) : s(specializer), lifter(specializer) {}

  bool build(const Abstract &result, const TypeInfo *type) {
    if (!s.paths.gone && !describeEffects(result, type))
      return false;
    s.checking.emitChecks();
    for (auto [object, contents] : commits)
      emitCommit(*object, contents);
    s.dag.output(outputs);
    return true;
  }

  void describe(ir::DagOp dag, Imports &imports) const {
    mlir::Builder builder(dag.getContext());
    auto listOf = [&](const auto &items, auto convert) -> mlir::ArrayAttr {
      SmallVector<mlir::Attribute> list(llvm::map_range(items, convert));
      return list.empty() ? nullptr : builder.getArrayAttr(list);
    };
    dag.setValuesAttr(listOf(llvm::seq(plan.nodes.size()), [&](size_t number) {
      const Node &node = plan.nodes[number];
      auto rank = static_cast<size_t>(node.layout.rank);
      return builder.getAttr<ir::ValueAttr>(
          rt::wordFor(node.kind), imports.nameOf(dag.getContext(), *node.type), node.index,
          node.children, outputsOf[number], ArrayRef(node.layout.extents.data(), rank),
          ArrayRef(node.layout.steps.data(), rank), node.readOnly,
          node.kind == Node::Text ? builder.getStringAttr(node.text) : nullptr);
    }));
    dag.setWritesAttr(listOf(plan.writes, [&](const rt::Write &write) {
      return builder.getAttr<ir::WriteAttr>(write.object, write.index, write.node, write.indexNode);
    }));
    dag.setInitializationsAttr(listOf(plan.initializations, [&](const rt::Initialization &first) {
      return builder.getAttr<ir::InitializationAttr>(
          imports.nameOf(dag.getContext(), *first.statics), first.node, first.condition);
    }));
    if (plan.result >= 0)
      dag.setReturns(plan.result);
  }

private:
  bool describeEffects(const Abstract &result, const TypeInfo *type) {
    SmallVector<std::pair<Object *, int64_t>> writes;
    for (auto [number, object] : s.heap.adopted)
      for (auto &[index, cell] : object->cells)
        if (cell.written && !object->isDense())
          writes.emplace_back(object, index);
    if (!reach(result) || !llvm::all_of(writes, [&](auto write) {
          return reach(write.first->cells[write.second].value);
        }))
      return false;
    for (const FirstUse &use : s.statics.firstUses)
      reach(Abstract::reference(use.holder));
    for (size_t next = 0; next < escaping.size(); ++next) {
      Object &object = *escaping[next];
      for (int64_t i = 0; isBuiltFromParts(object) && i < object.count; ++i)
        if (!s.budget.checkLimits() || !reach(s.heap.cellAt(object, i).value))
          return false;
    }
    reachAlternatives();
    for (Object *object : escaping) {
      SmallVector<Object *> sides = {object};
      if (isChosen(*object))
        sides = Tensors::alternativesOf(*object->storage);
      if (!llvm::all_of(sides, [&](Object *side) {
            return s.heap.checkIdentity(*side, "this tensor outlives the call");
          }))
        return false;
    }

    // A chosen tensor is younger than its alternatives.
    SmallVector<Object *> oldestFirst(escaping.getArrayRef());
    std::ranges::sort(oldestFirst, {},
                      [](Object *object) { return std::pair(object->birth, object->number); });
    for (Object *object : oldestFirst)
      if (!addObject(*object))
        return false;
    for (Object *object : escaping)
      for (int64_t i = 0; isBuiltFromParts(*object) && i < object->count; ++i) {
        int32_t child = nodeFor(s.heap.cellAt(*object, i).value, object->typeAt(i));
        plan.nodes[numbers[object]].children.push_back(child);
      }
    for (auto [number, object] : s.heap.adopted)
      for (const Patch &patch : object->isDense() ? ArrayRef<Patch>() : ArrayRef(object->patches))
        plan.writes.push_back({number, 0, nodeFor(patch.value, *object->type->item),
                               nodeFor(patch.index, rt::scalarType(DType::Int64))});
    for (auto [object, index] : writes)
      plan.writes.push_back(
          {object->number, index, nodeFor(object->cells[index].value, object->typeAt(index))});
    for (const FirstUse &use : s.statics.firstUses)
      plan.initializations.push_back(
          {use.statics, numbers[use.holder],
           nodeFor(Abstract::data(use.condition), rt::scalarType(DType::Bool))});
    if (type)
      plan.result = nodeFor(result, *type);
    for (auto [number, object] : s.heap.adopted)
      if (object->storage && object->modified && object->layout.size() != 0)
        commits.emplace_back(object, s.memory.read(*object));
      else if (object->isDense())
        commits.emplace_back(object, object->items.value.node);
    return true;
  }

  void emitCommit(Object &tensor, Value contents) {
    if (tensor.isDense()) {
      s.dag.append<ir::CommitOp>(contents, Value(), tensor.number, nullptr, nullptr, nullptr);
      return;
    }
    mlir::Builder builder(s.dag.context());
    ArrayRef<int64_t> strides(tensor.layout.steps.data(), tensor.layout.rank);
    ArrayRef<int32_t> sharers = s.heap.sharersOf(tensor.real);
    std::optional<Written> few = s.memory.fewWrittenTo(tensor, contents);
    s.dag.append<ir::CommitOp>(
        few ? few->elements : contents, few ? few->positions : Value(), tensor.number,
        few ? builder.getDenseI64ArrayAttr(tensor.shape()) : nullptr,
        tensor.layout.isRowMajor() ? nullptr : builder.getDenseI64ArrayAttr(strides),
        sharers.size() > 1 ? builder.getDenseI32ArrayAttr(sharers) : nullptr);
  }

  Object *resolve(const Abstract &reference) {
    Object *object = s.heap.deref(reference);
    return object && object->storage && !object->isOpen() ? lifter.lift(*object) : object;
  }

  bool reach(const Abstract &value) {
    if (value.kind < Abstract::Reference || value == Abstract::reference(nullptr))
      return true;
    if (value.kind == Abstract::Conflict && s.heap.modelOf(value))
      return llvm::all_of(s.choices.sidesOf(value),
                          [&](auto side) { return reach(Abstract::reference(side.first)); });
    Object *object = resolve(value);
    if (object && escaping.insert(object) && object->storage)
      ++holders[object->storage];
    return object != nullptr;
  }

  static bool isChosen(const Object &object) {
    return object.storage && !object.storage->choices.empty();
  }

  /// Whether a new tensor with only its elements can stand for a view that alone holds its storage.
  static bool canStandAlone(const Object &tensor) {
    return !tensor.readOnly && llvm::all_of(llvm::seq(tensor.layout.rank), [&](int64_t axis) {
      return tensor.layout.steps[axis] > 0 || tensor.layout.extents[axis] <= 1;
    });
  }

  Object *alternative(const Object &chosen, size_t side) {
    return s.heap.deref(Abstract::reference(chosen.storage->choices[side]));
  }

  /// Of the tensors that a chosen one may be, some must stay themselves: those that can be seen
  /// from outside, and those that another chosen one may be too.
  void reachAlternatives() {
    struct Use {
      Object *tensor;
      Object *owner;
    };
    // Youngest storage first, so that all its uses are known when its turn comes.
    std::map<uint64_t, SmallVector<Use, 2>, std::greater<>> waiting;
    auto note = [&](Use use) {
      if (Object &root = *use.tensor->storage->root; root.real)
        reach(Abstract::reference(use.tensor));
      else
        waiting[root.birth].push_back(use);
    };
    for (Object *object : llvm::to_vector(
             llvm::make_filter_range(escaping, [](Object *object) { return isChosen(*object); })))
      note({object, object});
    while (!waiting.empty()) {
      SmallVector<Use, 2> uses = std::move(waiting.extract(waiting.begin()).mapped());
      Object *root = uses[0].tensor->storage->root;
      Object *owner = uses[0].owner;
      if (holders.lookup(root->storage) || llvm::any_of(uses, [&](Use use) {
            return use.owner != owner || (!isChosen(*root) && !canStandAlone(*use.tensor));
          })) {
        for (Use use : uses)
          reach(Abstract::reference(use.tensor));
        owner = root;
      }
      if (!isChosen(*root))
        continue;
      choicesBehind[owner].push_back(root);
      for (size_t side : {0, 1})
        note({alternative(*root, side), owner});
    }
  }

  /// Of the alternatives that nothing else can see, one new tensor stands for all of one layout.
  int32_t describeChoice(Object &chosen) {
    /// A node, or else a tensor whose layout the stand-in needs.
    struct Outcome {
      int32_t node;
      Object *hidden;
    };
    SmallVector<Outcome, 1> standIns;
    auto nodeOf = [&](Outcome outcome) {
      if (!outcome.hidden)
        return outcome.node;
      for (Outcome known : standIns)
        if (haveSameStrides(known.hidden->layout, outcome.hidden->layout))
          return known.node;
      standIns.push_back({addTensorLike(s.memory.read(chosen), *outcome.hidden), outcome.hidden});
      return standIns.back().node;
    };
    DenseMap<Object *, Outcome> described;
    for (Object *choice : llvm::reverse(choicesBehind[&chosen])) {
      auto outcomeOf = [&](size_t side) {
        Object *tensor = alternative(*choice, side);
        return numbers.contains(tensor) ? Outcome{numbers[tensor], nullptr}
                                        : described.lookup_or(tensor, Outcome{-1, tensor});
      };
      Outcome yes = outcomeOf(0);
      Outcome no = outcomeOf(1);
      if (!yes.hidden || !no.hidden || !haveSameStrides(yes.hidden->layout, no.hidden->layout))
        yes = {add({.kind = Node::Choice,
                    .type = chosen.type,
                    .children = {nodeFor(Abstract::data(choice->storage->condition),
                                         rt::scalarType(DType::Bool)),
                                 nodeOf(yes), nodeOf(no)}}),
               nullptr};
      described[choice] = yes;
    }
    return nodeOf(described[&chosen]);
  }

  /// Arrays of scalars, and Vmap's arrays of objects, are filled by kernels instead.
  static bool isBuiltFromParts(const Object &object) {
    if (object.real || !object.is(TypeInfo::Array))
      return !object.real;
    if (object.type->item->isReference())
      return object.columns.empty() || !object.cells.empty();
    return object.columns.empty() && !object.isDense() &&
           (object.count <= 64 || std::ssize(object.cells) == object.count);
  }

  int32_t add(Node node) {
    plan.nodes.push_back(std::move(node));
    outputsOf.emplace_back();
    return static_cast<int32_t>(plan.nodes.size() - 1);
  }

  /// Makes a value of the DAG fill a node, or be read by it.
  int32_t output(Value value, int32_t node) {
    outputsOf[node].push_back(static_cast<int32_t>(outputs.size()));
    outputs.push_back(value);
    return node;
  }

  int32_t addTensor(Value contents, const TypeInfo &type) {
    return output(contents, add({.kind = Node::Tensor,
                                 .type = &type,
                                 .layout = rt::Layout::rowMajor(dims(ir::shapeOf(contents)))}));
  }

  /// A new tensor that any reshape copies exactly if it would copy `model`. Its axes lie in the
  /// same order, and where the model has a gap between two of them, it has a gap of one.
  int32_t addTensorLike(Value contents, const Object &model) {
    rt::Layout layout = model.layout;
    if (layout.isRowMajor())
      return addTensor(contents, *model.type);
    Shape order = memoryOrder(layout);
    contents = s.dag.permute(contents, order);
    int64_t step = 1;
    std::optional<int64_t> inner;
    for (int64_t position = layout.rank; position-- > 0;) {
      int64_t axis = order[position];
      if (inner && layout.extents[axis] > 1) {
        int64_t extent = layout.extents[order[*inner]];
        if (model.layout.steps[axis] != model.layout.steps[order[*inner]] * extent) {
          contents = s.dag.pad(contents, *inner, s.dag.index(0), extent + 1);
          step += layout.steps[order[*inner]];
        }
      }
      layout.steps[axis] = step;
      step *= layout.extents[axis];
      inner = layout.extents[axis] > 1 ? position : inner;
    }
    if (layout.isRowMajor())
      return addTensor(s.dag.reshape(contents, model.shape()), *model.type);
    return add({.kind = Node::View,
                .type = model.type,
                .index = s.scalars.slotOf(Abstract::constant(0)),
                .children = {addTensor(contents, *model.type)},
                .layout = layout});
  }

  /// An open tensor that nothing else can see, and that is row-major in the plain call.
  int32_t describeCorner(Object &tensor) {
    Object &whole = tensor.whole();
    auto inner = llvm::drop_begin(llvm::make_filter_range(
        tensor.lengths, [](const Abstract &length) { return length != Abstract::constant(1); }));
    auto isUnseen = [&](Object *side) {
      return !side->storage->root->real && !holders.lookup(side->storage) && !side->parent;
    };
    if (!llvm::all_of(Tensors::alternativesOf(*tensor.storage), isUnseen) ||
        tensor.storage->root->real || holders[tensor.storage] != 1 || !canStandAlone(tensor) ||
        !whole.layout.isRowMajor() || (whole.parent && llvm::any_of(inner, Lengths::isOpen)))
      s.heap.close(tensor);
    Node corner{.kind = Node::Corner,
                .type = tensor.type,
                .layout = rt::Layout::rowMajor(dims(whole.shape()))};
    for (const Abstract &length : tensor.lengths)
      corner.children.push_back(nodeFor(length, rt::scalarType(DType::Int64)));
    int32_t number = add(std::move(corner));
    for (const Abstract &length : llvm::make_filter_range(tensor.lengths, Lengths::isOpen))
      output(s.scalars.nodeOf(length), number);
    return output(s.memory.read(whole), number);
  }

  int32_t describeTensor(Object &tensor) {
    if (tensor.isOpen())
      return describeCorner(tensor);
    if (isChosen(tensor))
      return describeChoice(tensor);
    Object &root = *tensor.storage->root;
    // If nothing else can see the storage, only the part that this view shows has to exist.
    if (!root.real && holders[tensor.storage] == 1 && canStandAlone(tensor))
      return addTensorLike(s.memory.read(tensor), tensor);
    auto [entry, fresh] = bases.try_emplace(&root);
    if (fresh)
      entry->second = root.real
                          ? add({.kind = Node::Argument, .type = root.type, .index = root.number})
                          : addTensor(s.memory.read(root), *root.type);
    if (&tensor == &root)
      return entry->second;
    std::vector<int32_t> children = {entry->second};
    if (!tensor.offset.isKnown())
      children.push_back(nodeFor(tensor.offset, rt::scalarType(DType::Int64)));
    return add(
        {.kind = Node::View,
         .type = tensor.type,
         .index = s.scalars.slotOf(tensor.offset.isKnown() ? tensor.offset : Abstract::constant(0)),
         .children = std::move(children),
         .layout = tensor.layout,
         .readOnly = tensor.readOnly});
  }

  bool addObject(Object &object) {
    std::optional<int32_t> number;
    if (object.storage) {
      number = describeTensor(object);
    } else if (object.real) {
      number = add({.kind = Node::Argument, .type = object.type, .index = object.number});
    } else if (object.is(TypeInfo::String)) {
      if (std::optional<std::string> text = s.texts.pinText(object.text))
        number = add({.kind = Node::Text, .type = object.type, .text = *text});
    } else if (!object.is(TypeInfo::Array) || isBuiltFromParts(object)) {
      number = add({.kind = object.is(TypeInfo::Array) ? Node::Array : Node::Instance,
                    .type = object.type,
                    .index = object.count});
    } else if (!object.type->item->isReference()) {
      number = output(s.arrayItems.itemsOf(object),
                      add({.kind = Node::Array, .type = object.type, .index = object.count}));
    } else {
      number = add({.kind = Node::Batch, .type = object.type, .index = object.count});
      for (Value column : object.columns)
        output(column, *number);
    }
    numbers[&object] = number.value_or(0);
    return number.has_value();
  }

  int32_t describeConflict(const Abstract &chosen) {
    std::optional<int32_t> rest;
    for (auto [side, condition] : s.choices.sidesOf(chosen))
      rest =
          !rest ? numbers[side]
                : add({.kind = Node::Choice,
                       .type = side->type,
                       .children = {nodeFor(Abstract::data(condition), rt::scalarType(DType::Bool)),
                                    numbers[side], *rest}});
    return rest.value();
  }

  int32_t nodeFor(const Abstract &value, const TypeInfo &type) {
    if (value.object)
      return numbers[resolve(value)];
    if (value.kind == Abstract::Conflict)
      return describeConflict(value);
    if (value.kind == Abstract::Operand)
      return add({.kind = Node::Operand, .type = &type, .index = value.slot});
    mlir::TypedAttr fixed = value.node ? splatOf(value.node) : nullptr;
    if (fixed || !value.node)
      return add(
          {.kind = Node::Constant, .type = &type, .index = fixed ? ir::toSlot(fixed) : value.bits});
    return output(value.node, add({.kind = Node::Element, .type = &type}));
  }

  Specializer &s;
  /// With nodes, writes, initializations and a result alone.
  rt::Plan plan;
  /// By node.
  std::vector<SmallVector<int32_t, 1>> outputsOf;
  SmallVector<std::pair<Object *, Value>> commits;
  ChoiceLifter lifter;
  SmallVector<Value> outputs;
  llvm::SetVector<Object *> escaping;
  DenseMap<Storage *, int> holders;
  DenseMap<Object *, int32_t> numbers;
  DenseMap<Object *, int32_t> bases;
  /// For a chosen tensor: itself and the choices that it goes back to, youngest first.
  DenseMap<Object *, SmallVector<Object *, 0>> choicesBehind;
};

} // namespace

bool buildResults(Specializer &s, const Abstract &result, const TypeInfo *type, ir::DagOp dag,
                  Imports &imports) {
  ResultBuilder results(s);
  if (!results.build(result, type))
    return false;
  results.describe(dag, imports);
  s.picks.settle();
  s.prologue.describe(dag, imports);
  return true;
}

} // namespace oblea::specializer
