// Grad: runs the function on a copy of the parameters in which every leaf is a fresh variable, and
// asks the DAG for the gradients. The copy is why the same tensor elsewhere counts as a constant.
#include "passes/specialize/Specializer.h"

#include "passes/autodiff/Autodiff.h"
#include "llvm/Support/SaveAndRestore.h"

namespace oblea::specializer {

class Differentiation {
public:
  explicit Differentiation(Specializer &specializer) : s(specializer), dag(specializer.dag) {}
  Differentiation(const Differentiation &) = delete;
  Differentiation &operator=(const Differentiation &) = delete;

  ~Differentiation() {
    for (Object *copy : copies) {
      Object *source = copy->original = std::exchange(copy->source, nullptr);
      source->copies.pop_back();
      if (source->storage)
        --source->storage->copies;
    }
  }

  Result run(ir::TransformOp op, Arguments given) {
    bool all = op.getKind() == ir::TransformKind::GradAll;
    size_t first = op.getBound() + (all ? 0 : op.getOperand());
    size_t last = all ? first + op.getOperand() : first + 1;
    SmallVector<Abstract> arguments(given);
    std::deque<Cell> gradients;
    for (size_t i = first; i < last; ++i) {
      // Each parameter has its own gradient, even if two are the same tensor.
      seen.clear();
      Result copy = split(given[i], gradients.emplace_back());
      if (!copy)
        return std::nullopt;
      arguments[i] = *copy;
    }

    Operation *target = s.program.symbols().lookup(op.getTargetAttr().getAttr());
    if (op.getKind() == ir::TransformKind::Unreached)
      return findUnreached(op, target, arguments);
    llvm::SaveAndRestore start(s.differentiating, true);
    ++s.gradientDepth;
    Result value = s.call(target, arguments);
    --s.gradientDepth;
    if (!value || s.gone)
      return value;
    const TypeInfo &type = s.program.typeOf(op.getType().getResult(0));
    Abstract scalar = *value;
    if (scalar.kind >= Abstract::Reference) {
      Object *object = s.deref(scalar);
      if (!object)
        return std::nullopt;
      // Of another gradient function's result, `grads` is the value.
      bool nested = !type.fields[0].type->isReference();
      scalar = s.cellAt(*object, nested).value;
      value = nested ? scalar : *value;
    }
    if (!variables.empty())
      for (auto [deliver, gradient] : llvm::zip(deliveries, dag.gradient(scalar.node, variables)))
        deliver(gradient);
    auto parts = llvm::map_to_vector(gradients, [](const Cell &cell) { return cell.value; });
    return Abstract::reference(s.newFilled(
        type,
        {*value, all ? Abstract::reference(s.newFilled(*type.fields[1].type, parts)) : parts[0]}));
  }

private:
  /// Only ever the whole of a plan, which is left without the function's effects and faults.
  Result findUnreached(ir::TransformOp op, Operation *target, Arguments arguments) {
    const Abstract &model = arguments[op.getBound()];
    std::optional<Specializer::Leaves> leaves =
        model.kind == Abstract::Reference ? s.leavesOf(model) : Specializer::Leaves();
    if (!leaves)
      return std::nullopt;
    auto nodes =
        llvm::map_to_vector(*leaves, [&](const auto &leaf) { return s.read(*leaf.second); });
    s.differentiating = true;
    ++s.gradientDepth;
    Result value = s.call(target, arguments);
    if (!value || s.gone)
      return value;
    if (value->kind >= Abstract::Reference) {
      Object *object = s.deref(*value);
      if (!object)
        return std::nullopt;
      value = s.cellAt(*object, StringRef(object->type->name).starts_with("GradResult<")).value;
    }
    DenseSet<Value> reached = variablesReaching(dag, variables, value->node);
    SmallVector<Abstract> names;
    for (auto [leaf, node] : llvm::zip(*leaves, nodes))
      if (ir::sizeOf(node) != 0 && !reached.contains(node))
        names.push_back(s.newText({{leaf.first}}));
    s.checks.clear();
    s.adopted.clear();
    return Abstract::reference(s.newFilled(s.program.typeOf(op.getType().getResult(0)), names));
  }

  Value addVariable(Value source, std::function<void(Value)> deliver) {
    deliveries.push_back(std::move(deliver));
    return variables.emplace_back(dag.variable(source));
  }

  static bool holdsFloats(const Object &object) {
    const TypeInfo &leaf = object.is(TypeInfo::Array) ? *object.type->item : *object.type;
    return leaf.kind == (object.is(TypeInfo::Array) ? TypeInfo::Scalar : TypeInfo::Tensor) &&
           rt::isFloat(leaf.dtype);
  }

  static bool holdsObjects(const Object &object) {
    return object.is(TypeInfo::Instance) ||
           (object.is(TypeInfo::Array) && object.type->item->isReference());
  }

  /// A tensor, or an array of scalars, like `object` with these elements.
  Object *leafLike(const Object &object, Value contents) {
    if (object.is(TypeInfo::Tensor))
      return s.newTensor(contents).object;
    Object *array = s.newObject(*object.type, object.count);
    array->columns = {contents};
    return array;
  }

  /// Gives the copy to differentiate, and puts the structure of its gradient into `gradient`.
  /// Under a frozen field nothing is copied, and the gradient holds zeros.
  Result split(const Abstract &value, Cell &gradient, bool frozen = false) {
    gradient.value = value;
    gradient.written = true;
    if (value.kind == Abstract::Data)
      return Abstract::data(addVariable(
          value.node, [&gradient](Value node) { gradient.value = Abstract::data(node); }));
    if (value == Abstract::reference(nullptr))
      return value;
    Object *object = s.deref(value);
    if (!object || !rt::checkStack() || !s.checkLimits())
      return std::nullopt;
    if (!holdsFloats(*object) && !holdsObjects(*object))
      return value;
    auto [entry, fresh] = seen.try_emplace({object, frozen});
    auto &[copy, mirror] = entry->second;
    if (fresh && holdsFloats(*object)) {
      Value contents = object->is(TypeInfo::Tensor) ? s.read(*object) : s.itemsOf(*object);
      mirror = leafLike(*object, dag.zeros(ir::shapeOf(contents), ir::elementOf(contents)));
      copy = frozen ? object : leafLike(*object, addVariable(contents, [leaf = mirror](Value node) {
        (leaf->storage ? leaf->storage->contents.value.node : leaf->columns[0]) = node;
      }));
      copy->readOnly = object->readOnly;
    } else if (fresh) {
      mirror = s.newObject(*object->type, object->count);
      copy = frozen ? object : s.newObject(*object->type, object->count);
      if (!splitParts(*object, *copy, *mirror, frozen))
        return std::nullopt;
    }
    if (fresh && !frozen) {
      copies.push_back(object->copies.emplace_back(copy));
      copy->source = object;
      if (object->storage)
        ++object->storage->copies;
    }
    gradient.value = Abstract::reference(mirror);
    return Abstract::reference(copy);
  }

  bool splitParts(Object &object, Object &copy, Object &mirror, bool frozen) {
    s.bytes += 2 * object.count * cellBytes;
    for (int64_t i = 0; i < object.count; ++i) {
      Result part = s.cellAt(object, i).value;
      Cell &gradient = mirror.cells[i] = {*part, mirror.birth, true};
      if (object.typeAt(i).isReference())
        part = split(*part, gradient,
                     frozen || (object.is(TypeInfo::Instance) && object.type->fields[i].frozen));
      if (!part)
        return false;
      if (!frozen)
        copy.cells[i] = {*part, copy.birth};
    }
    return true;
  }

  Specializer &s;
  DagBuilder &dag;
  SmallVector<Value> variables;
  std::vector<std::function<void(Value)>> deliveries;
  /// For an object, frozen or not: its copy and its gradient.
  std::map<std::pair<Object *, bool>, std::pair<Object *, Object *>> seen;
  SmallVector<Object *> copies;
};

Result differentiate(Specializer &specializer, ir::TransformOp op, Arguments arguments) {
  return Differentiation(specializer).run(op, arguments);
}

} // namespace oblea::specializer
