#include "passes/specialize/Differentiation.h"

#include "passes/specialize/Leaves.h"
#include "llvm/Support/SaveAndRestore.h"

namespace oblea::specializer {

static void retire(Object &copy) {
  Object &source = *(copy.original = std::exchange(copy.source, nullptr));
  source.copies.erase(std::prev(llvm::find(llvm::reverse(source.copies), &copy).base()));
  for (Object *further : std::exchange(copy.copies, {}))
    source.copies.emplace_back(further)->source = &source;
}

void Differentiation::makeViewOf(Object &source, Object &tensor) {
  tensor.storage = source.storage;
  if (source.stopped.time > tensor.stopped.time)
    tensor.stopped = source.stopped;
  if (source.offset != Abstract::constant(0))
    tensor.offset = s.scalars.compute(ir::MapKind::Add, {source.offset, tensor.offset});
  if (!tensor.parent)
    tensor.parent = tensor.original = std::exchange(tensor.source, nullptr);
}

Differentiation::~Differentiation() {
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

bool Differentiation::copyParameters(Arguments given) {
  bool all = op.getKind() == ir::TransformKind::GradAll;
  first = op.getBound() + (all ? 0 : op.getOperand());
  arguments.assign(given);
  for (size_t i = first; i < (all ? first + op.getOperand() : first + 1); ++i) {
    // Each parameter has its own gradient, even if two are the same tensor.
    Result copy = parameters.emplace_back(s).copy(given[i]);
    if (!copy)
      return false;
    arguments[i] = *copy;
    llvm::append_range(variables, parameters.back().variables());
  }
  return true;
}

Result Differentiation::run(unsigned orders) {
  llvm::SaveAndRestore start(s.mode.differentiating, true);
  llvm::SaveAndRestore deeper(s.mode.gradientDepth, s.mode.gradientDepth + 1);
  llvm::SaveAndRestore higher(s.mode.orders, s.mode.orders + orders);
  return s.interpreter.call(s.program.symbols().lookup(op.getTargetAttr().getAttr()), arguments);
}

Abstract Differentiation::resultOf(const Abstract &value, const Abstract &derivative) {
  return Abstract::reference(s.heap.newFilled(resultType(), {value, derivative}));
}

Result Differentiation::targetIn(const Abstract &value) {
  Type type =
      ir::signatureOf(s.program.symbols().lookup(op.getTargetAttr().getAttr())).getResult(0);
  return isa<ir::ObjectType>(type) ? partOf(s, value, op.getOfGradient() ? 1 : 0) : value;
}

SmallVector<Abstract> Differentiation::gradientsOf(Value scalar) {
  mlir::ValueRange gradients =
      variables.empty() ? mlir::ValueRange() : s.dag.gradient(scalar, variables, depth());
  SmallVector<Abstract> parts;
  for (Parameter &each : parameters) {
    parts.push_back(each.gradient(gradients.take_front(each.variables().size())));
    gradients = gradients.drop_front(each.variables().size());
  }
  return parts;
}

} // namespace oblea::specializer
