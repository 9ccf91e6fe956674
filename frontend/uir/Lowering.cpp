#include "frontend/uir/Lowering.h"

#include "frontend/uir/Bounds.h"
#include "frontend/uir/Contents.h"
#include "frontend/uir/Exact.h"
#include "frontend/uir/Products.h"
#include "mlir-dialects/Reporting.h"
#include "llvm/Support/Path.h"
#include "llvm/Support/SaveAndRestore.h"

namespace oblea::uir {
namespace {

using ir::MapKind;
using rt::DType;
using rt::ErrorCode;

/// A broadcast needs no memory, so only this keeps a loop over one from running for hours.
constexpr int64_t mostVisitedElements = int64_t{1} << 32;
constexpr int32_t canonicalNan = 0x7fc00000;

class Lowering {
public:
  Lowering(const Program &program, const Request &request, ir::DagOp dagOp)
      : program(program), request(request), dag(*dagOp.getBody()),
        values(program.graph.nodes().size()), contents(program.arrays.size()) {}

  void run() {
    findFirstUsers();
    auto file = mlir::StringAttr::get(dag.context(), program.text.path());
    for (const Node *next : program.order) {
      if (firstUsers[next->id] == unused)
        continue;
      node = next;
      site = program.text.siteOf(node->origin);
      dag.origin = Location(
          mlir::FileLineColRange::get(file, site.line, site.column, site.endLine, site.endColumn));
      values[node->id] = lowerNode();
    }
    addChecks();
    addResults();
    dag.output({});
  }

private:
  struct Check {
    /// The first root that depends on the node, and then the order of lowering.
    std::pair<size_t, size_t> turn;
    ErrorCode code;
    std::vector<std::string> pieces;
    rt::Site site;
    /// The condition, and the values that the message shows.
    SmallVector<Value, 2> operands;
  };
  static constexpr size_t unused = SIZE_MAX;

  /// The roots are the assertions and then the wanted arrays.
  void findFirstUsers() {
    firstUsers.assign(values.size(), unused);
    auto use = [&](const Node *used, size_t root) {
      firstUsers[used->id] = std::min(firstUsers[used->id], root);
    };
    size_t roots = 0;
    for (const Assertion &assertion : request.assertions)
      use(assertion.node, roots++);
    for (size_t array : request.arrays)
      use(program.arrays[array].last, roots++);
    for (const Node &user : llvm::reverse(program.graph.nodes()))
      for (const Node *used : user.operands)
        use(used, firstUsers[user.id]);
  }

  void addChecks() {
    std::ranges::sort(checks, {}, &Check::turn);
    mlir::Builder builder(dag.context());
    llvm::SaveAndRestore place(dag.origin);
    for (const Check &check : checks) {
      dag.origin = frameAt(dag.context(), check.site);
      dag.append<ir::CheckOp>(
          check.operands.front(), ArrayRef(check.operands).drop_front(), rt::nameOf(check.code),
          builder.getStrArrayAttr(llvm::to_vector_of<StringRef>(check.pieces)), nullptr);
    }
  }

  void addResults() {
    size_t argument = program.arrays.size();
    for (size_t array : request.arrays) {
      const Node &last = *program.arrays[array].last;
      Value whole = dag.reshape(contents[array]->load(dag, {}, {0, 0}, last.size()), last.shape);
      dag.append<ir::CommitOp>(whole, Value(), argument++, nullptr, nullptr, nullptr);
    }
  }

  /// Fails if any element of the condition is true. `shown` goes between two pieces.
  void failIf(Value condition, ErrorCode code, std::vector<std::string> pieces, Value shown = {}) {
    mlir::TypedAttr known = splatOf(condition);
    if ((known && !ir::toSlot(known)) || (!known && !checkWork(ir::sizeOf(condition))))
      return;
    Check check{{firstUsers[node->id], checks.size()},
                code,
                std::move(pieces),
                site,
                {known ? dag.truth(true) : dag.reduceToScalar(ir::ReduceKind::Max, condition)}};
    if (shown)
      check.operands.push_back(shown);
    checks.push_back(std::move(check));
  }

  /// Too much work is a fault, so that earlier assertions still have their say.
  bool checkWork(int64_t elements) {
    if (elements > mostVisitedElements)
      failIf(dag.truth(true), ErrorCode::Limit, {"this would visit more than 2^32 elements"});
    return elements <= mostVisitedElements;
  }

  Type typeOf(DType type) const { return ir::fromDType(dag.context(), type); }
  Value operand(size_t index) const { return values[node->operands[index]->id]; }
  Value like(Value model, double value) { return dag.number(ir::elementOf(model), value); }
  Value widen(Value position) { return dag.cast(position, typeOf(DType::Int64)); }
  Value isNan(Value x) { return dag.map(MapKind::Ne, {x, x}); }

  /// True unless low <= x < end, and so for NaN.
  Value isOutside(Value x, double low, double end) {
    return dag.negate(dag.map(MapKind::And, {dag.map(MapKind::Le, {like(x, low), x}),
                                             dag.map(MapKind::Lt, {x, like(x, end)})}));
  }

  Value map(MapKind kind) {
    return dag.map(kind, llvm::map_to_vector(node->operands,
                                             [&](const Node *input) { return values[input->id]; }));
  }

  /// For memory, gives its offset in the array; for an effect, null.
  Value lowerNode() {
    switch (node->op) {
    case Op::Const:
      return dag.constant(ir::fromSlot(typeOf(node->type), node->numbers[0]));
    case Op::Add:
      return map(MapKind::Add);
    case Op::Mul:
      return map(MapKind::Mul);
    case Op::Max:
      return orderedMax(dag, operand(0), operand(1));
    case Op::Less:
      return map(MapKind::Lt);
    case Op::Equal:
      return map(MapKind::Eq);
    case Op::Xor:
      return map(MapKind::Xor);
    case Op::Shl:
      failIf(isOutside(operand(1), 0, 32), ErrorCode::Arithmetic, {"a shift is outside 0 to 31"});
      return map(MapKind::Shl);
    case Op::Div:
    case Op::Mod:
      failIf(dag.map(MapKind::Eq, {operand(1), like(operand(1), 0)}), ErrorCode::Arithmetic,
             {"division by zero"});
      return map(node->op == Op::Div ? MapKind::Div : MapKind::Rem);
    case Op::Recip:
      return dag.map(MapKind::Div, {like(operand(0), 1), operand(0)});
    case Op::RoundDown:
      return map(MapKind::Floor);
    case Op::Where:
      return map(MapKind::Select);
    case Op::Cast:
      return lowerCast(operand(0));
    case Op::Bitcast:
      return lowerBitcast(operand(0));
    case Op::Exp2:
      return map(MapKind::Exp2);
    case Op::Log2:
      return map(MapKind::Log2);
    case Op::Sqrt:
      return map(MapKind::Sqrt);
    case Op::Sin:
      return map(MapKind::Sin);
    case Op::Detach:
      return operand(0);
    case Op::Stage:
      if (!splatOf(operand(0)))
        dag.append<ir::StageOp>(operand(0));
      return operand(0);
    case Op::Reshape:
      return dag.reshape(operand(0), node->shape);
    case Op::Permute:
      return dag.permute(operand(0), node->numbers);
    case Op::Expand:
      return dag.broadcast(operand(0), node->shape);
    case Op::Pad:
      return lowerPad(operand(0));
    case Op::Shrink:
      return lowerShrink(operand(0));
    case Op::Stack:
      return lowerStack();
    case Op::Index:
      return lowerIndex(operand(0));
    case Op::ReduceAdd:
      if (Value product = lowerAsProduct(dag, *node, values))
        return product;
      return lowerReduce(ir::ReduceKind::Sum);
    case Op::ReduceMul:
      return lowerReduce(ir::ReduceKind::Prod);
    case Op::ReduceMax:
      return lowerReduce(ir::ReduceKind::Max);
    case Op::Array:
      return lowerArray(node->numbers[0]);
    case Op::After:
      return operand(0);
    case Op::View:
      return dag.map(MapKind::Add, {operand(0), widen(operand(1))});
    case Op::Load:
      return dag.reshape(
          accessed().load(dag, operand(0), boundsOf(node->operands[0]), node->size()), node->shape);
    case Op::Store:
      accessed().store(dag, operand(0), boundsOf(node->operands[0]),
                       dag.reshape(operand(1), node->size()));
      return {};
    case Op::Assert:
      lowerAssert();
      return {};
    }
    llvm_unreachable("every op has a case");
  }

  Value lowerCast(Value x) {
    if (node->operands[0]->type == DType::Float32 && node->type == DType::Int32)
      failIf(isOutside(x, -0x1p31, 0x1p31), ErrorCode::Arithmetic,
             {"a value that is cast to i32 is NaN or out of range"});
    return dag.cast(x, typeOf(node->type));
  }

  Value lowerBitcast(Value x) {
    if (node->operands[0]->type == node->type)
      return x;
    Value bits = dag.map(MapKind::Bitcast, x, typeOf(node->type));
    return node->type == DType::Int32 ? dag.select(isNan(x), like(bits, canonicalNan), bits) : bits;
  }

  Value lowerPad(Value x) {
    for (auto [axis, extent] : llvm::enumerate(node->shape))
      x = dag.pad(x, static_cast<int64_t>(axis), dag.index(node->numbers[2 * axis]), extent);
    return x;
  }

  Value lowerShrink(Value x) {
    for (auto [axis, extent] : llvm::enumerate(node->shape))
      x = dag.slice(x, static_cast<int64_t>(axis), widen(operand(1 + axis)), extent);
    return x;
  }

  Value lowerIndex(Value x) {
    for (size_t axis = 0; axis + 1 < node->operands.size(); ++axis) {
      int64_t extent = ir::shapeOf(x)[axis];
      Value position = widen(operand(1 + axis));
      Value isWrong = isOutside(position, 0, static_cast<double>(extent));
      failIf(isWrong, ErrorCode::Index,
             {"index ", " is outside an axis of size " + std::to_string(extent)}, position);
      // The slice may be computed before the check has its turn.
      x = dag.slice(x, static_cast<int64_t>(axis), dag.select(isWrong, dag.index(0), position), 1);
    }
    return dag.reshape(x, node->shape);
  }

  Value lowerStack() {
    Shape shape = withExtent(node->shape, 0, 1);
    SmallVector<Value> parts;
    for (const Node *part : node->operands)
      parts.push_back(dag.reshape(values[part->id], shape));
    if (ir::sizeOf(shape) != 1 || !llvm::all_of(parts, splatOf))
      return dag.concat(parts, 0);
    // A list of literals needs no step.
    auto items = llvm::map_to_vector(parts, [](Value part) { return ir::toSlot(splatOf(part)); });
    return dag.table(items, node->shape, typeOf(node->type));
  }

  Value lowerReduce(ir::ReduceKind kind) {
    const Node &source = *node->operands[0];
    return checkWork(source.size()) ? fold(dag, kind, operand(0), source.rank() - node->rank())
                                    : dag.zeros(node->shape, typeOf(node->type));
  }

  Value lowerArray(int64_t number) {
    contents[number].emplace(program.arrays[number].contents
                                 ? dag.argument(number, node->shape, {}, typeOf(node->type), number)
                                 : dag.zeros(node->shape, typeOf(node->type)));
    return dag.index(0);
  }

  Contents &accessed() { return *contents[node->version->numbers[0]]; }

  void lowerAssert() {
    Value differs = map(MapKind::Ne);
    if (node->type == DType::Float32) {
      Value bothNan = dag.map(MapKind::And, {isNan(operand(0)), isNan(operand(1))});
      differs = dag.map(MapKind::And, {differs, dag.negate(bothNan)});
    }
    failIf(differs, ErrorCode::Assert, {request.assertions[firstUsers[node->id]].name.str()});
  }

  const Program &program;
  const Request &request;
  DagBuilder dag;
  /// By node.
  std::vector<size_t> firstUsers;
  std::vector<Value> values;
  /// By array, from its first use on.
  std::vector<std::optional<Contents>> contents;
  std::vector<Check> checks;

  /// What is being lowered.
  const Node *node = nullptr;
  rt::Site site;
};

} // namespace

ir::DagOp lower(const Program &program, const Request &request, mlir::ModuleOp into) {
  StringRef path = program.text.path();
  auto builder = mlir::OpBuilder::atBlockEnd(into.getBody());
  auto dag = ir::DagOp::create(builder, mlir::FileLineColLoc::get(into.getContext(), path, 1, 1),
                               llvm::sys::path::stem(path));
  Lowering(program, request, dag).run();
  eraseDeadNodes(*dag.getBody());
  return dag;
}

} // namespace oblea::uir
