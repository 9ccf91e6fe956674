// Grad: runs the function on copies of its parameters, and asks the DAG for the gradients.
#include "passes/autodiff/Paths.h"
#include "passes/specialize/Calls.h"
#include "passes/specialize/Parameter.h"

#include "llvm/Support/SaveAndRestore.h"

namespace oblea::specializer {

class Differentiation {
public:
  explicit Differentiation(Specializer &specializer)
      : s(specializer), dag(specializer.dag), firstObject(specializer.heap.objects.size()) {}
  Differentiation(const Differentiation &) = delete;
  Differentiation &operator=(const Differentiation &) = delete;

  /// From here on, each copy stands for its original.
  ~Differentiation() {
    DenseMap<Storage *, Object *> sources;
    DenseSet<Object *> own;
    for (const Parameter &parameter : parameters) {
      for (auto [object, copy] : parameter.copies()) {
        if (copy->storage)
          sources[copy->storage] = object;
        else
          own.insert(copy);
      }
    }
    for (size_t number = s.heap.objects.size(); number-- > firstObject;) {
      Object &object = s.heap.objects[number];
      if (Object *source = sources.lookup(object.storage))
        makeViewOf(*source, object);
      else if (!object.storage && object.source &&
               (s.mode.gradientDepth == 0 || own.contains(&object)))
        retire(object);
      // What `@NoGrad` functions handed out need no longer be told apart.
      if (s.mode.gradientDepth == 0 && object.stopped.time && object.parent &&
          object.parent->stopped.time != object.stopped.time && !object.original)
        object.original = object.parent;
    }
  }

  Result run(ir::TransformOp op, Arguments given) {
    bool all = op.getKind() == ir::TransformKind::GradAll;
    size_t first = op.getBound() + (all ? 0 : op.getOperand());
    size_t last = all ? first + op.getOperand() : first + 1;
    SmallVector<Abstract> arguments(given);
    for (size_t i = first; i < last; ++i) {
      // Each parameter has its own gradient, even if two are the same tensor.
      Result copy = parameters.emplace_back(s).copy(given[i]);
      if (!copy)
        return std::nullopt;
      arguments[i] = *copy;
      llvm::append_range(variables, parameters.back().variables());
    }

    Operation *target = s.program.symbols().lookup(op.getTargetAttr().getAttr());
    if (op.getKind() == ir::TransformKind::Unreached)
      return findUnreached(op, target, arguments);
    llvm::SaveAndRestore start(s.mode.differentiating, true);
    ++s.mode.gradientDepth;
    Result value = s.interpreter.call(target, arguments);
    --s.mode.gradientDepth;
    if (!value || s.paths.gone)
      return value;
    const TypeInfo &type = s.program.typeOf(op.getType().getResult(0));
    Abstract scalar = *value;
    if (scalar.kind >= Abstract::Reference) {
      Object *object = s.heap.deref(scalar);
      if (!object)
        return std::nullopt;
      scalar = scalarIn(*object, op);
      value = op.getOfGradient() ? scalar : *value;
    }
    mlir::ValueRange gradients =
        variables.empty() ? mlir::ValueRange()
                          : dag.gradient(scalar.node, variables, s.mode.gradientDepth + 1);
    SmallVector<Abstract> parts;
    for (Parameter &parameter : parameters) {
      parts.push_back(parameter.gradient(gradients.take_front(parameter.variables().size())));
      gradients = gradients.drop_front(parameter.variables().size());
    }
    return Abstract::reference(s.heap.newFilled(
        type, {*value, all ? Abstract::reference(s.heap.newFilled(*type.fields[1].type, parts))
                           : parts[0]}));
  }

private:
  /// An object's first field is differentiated; but of a `GradResult`, its second, `grads`.
  Abstract scalarIn(Object &result, ir::TransformOp op) {
    return s.heap.cellAt(result, op.getOfGradient() ? 1 : 0).value;
  }

  /// Only ever the whole of a plan, which is left without the function's effects and faults.
  Result findUnreached(ir::TransformOp op, Operation *target, Arguments arguments) {
    const Abstract &model = arguments[op.getBound()];
    std::optional<Trees::Leaves> leaves =
        model.kind == Abstract::Reference ? s.trees.leavesOf(model) : Trees::Leaves();
    if (!leaves)
      return std::nullopt;
    auto nodes =
        llvm::map_to_vector(*leaves, [&](const auto &leaf) { return s.memory.read(*leaf.second); });
    s.mode.differentiating = true;
    ++s.mode.gradientDepth;
    Result value = s.interpreter.call(target, arguments);
    if (!value || s.paths.gone)
      return value;
    if (value->kind >= Abstract::Reference) {
      Object *object = s.heap.deref(*value);
      if (!object)
        return std::nullopt;
      value = scalarIn(*object, op);
    }
    DenseSet<Value> reached = variablesReaching(dag, variables, value->node);
    SmallVector<Abstract> names;
    for (auto [leaf, node] : llvm::zip(*leaves, nodes))
      if (ir::sizeOf(node) != 0 && llvm::none_of(parameters[0].variablesOf(node),
                                                 [&](Value use) { return reached.contains(use); }))
        names.push_back(s.texts.newText({{leaf.first}}));
    s.checking.checks.clear();
    s.heap.adopted.clear();
    s.statics.firstUses.clear();
    return Abstract::reference(
        s.heap.newFilled(s.program.typeOf(op.getType().getResult(0)), names));
  }

  void makeViewOf(Object &source, Object &tensor) {
    tensor.storage = source.storage;
    if (source.stopped.time > tensor.stopped.time)
      tensor.stopped = source.stopped;
    if (source.offset != Abstract::constant(0))
      tensor.offset = s.scalars.compute(ir::MapKind::Add, {source.offset, tensor.offset});
    if (!tensor.parent)
      tensor.parent = tensor.original = std::exchange(tensor.source, nullptr);
  }

  static void retire(Object &copy) {
    Object &source = *(copy.original = std::exchange(copy.source, nullptr));
    source.copies.erase(std::prev(llvm::find(llvm::reverse(source.copies), &copy).base()));
    for (Object *further : std::exchange(copy.copies, {}))
      source.copies.emplace_back(further)->source = &source;
  }

  Specializer &s;
  DagBuilder &dag;
  size_t firstObject;
  std::deque<Parameter> parameters;
  SmallVector<Value> variables;
};

Result differentiate(Specializer &s, ir::TransformOp op, Arguments arguments) {
  return Differentiation(s).run(op, arguments);
}

} // namespace oblea::specializer
