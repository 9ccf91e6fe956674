#include "passes/gpu/LaunchList.h"
#include "passes/gpu/Lower.h"
#include "passes/gpu/ThreadBuilder.h"
#include "runtime/plan/Tiling.h"

namespace oblea::gpu {
namespace {

using namespace ir;
using rt::divideUp;

/// Of the 48 KiB that every GPU gives a block, less the kernel's own.
constexpr int64_t mostSharedBytes = 47 << 10;
/// Bounds the blocks of a kernel whose rows do not fit on chip.
constexpr int64_t mostKeptBytes = 256 << 20;
/// A kernel's parameters may take 4 KiB. These leave room for those of the mapping.
constexpr size_t mostKernelArguments = 470;

/// Gives the kernel's module, and the arguments that `KernelBody` takes.
std::pair<Module, Arguments> prepare(LaunchList &list, KernelOp kernel, Variant variant) {
  KernelSignature signature(kernel);
  variant.baked = list.bufferCount() + signature.parameters.size() > mostKernelArguments;
  if (list.bufferCount() > mostKernelArguments)
    list.fail(rt::ErrorCode::Limit, "a GPU kernel can read and write at most " +
                                        Twine(mostKernelArguments) +
                                        " tensors and scalars; use Jit instead of Fuse");
  std::string key = signature.key;
  Arguments arguments;
  for (size_t position = 0; position < list.bufferCount(); ++position) {
    bool byValue =
        list.bufferAt(position).kind == rt::Buffer::Operand && (!variant.side || position >= 2);
    if (position < kernel.getNumOperands())
      variant.byValue.push_back(byValue);
    key += byValue ? 'v' : 'p';
    arguments.push_back(byValue ? Argument{Argument::Operand, list.bufferAt(position).where}
                                : list.addressOf(position));
  }
  if (variant.baked)
    key += rt::toString(signature.parameters);
  else
    append(arguments, signature.parameters);
  key += variant.onChip ? " on chip" : " in memory";
  for (ProductOp product : kernel.getOps<ProductOp>())
    key += rt::toString(std::array<int64_t, 4>{variant.side, std::ssize(product.getShape()),
                                               isSequential(product),
                                               static_cast<int64_t>(product.getChained())});
  return {list.compile(key,
                       [&](Operation *module) {
                         (variant.side ? lowerProduct : lowerLoops)(kernel, variant, module);
                       }),
          arguments};
}

void add(LaunchList &list, const rt::KernelStep &, KernelOp kernel) {
  KernelStages stages = stagesOf(kernel);
  if (stages.hasRowReduction && !stages.totals.empty() &&
      kernel.getExtents().back() > rt::longestGpuTotalRow)
    return list.fail(rt::ErrorCode::Internal,
                     "this kernel was fused for a CPU; use oblea-fuse=gpu");
  Mapping mapping = mapKernel(kernel, stages);
  const rt::Tiling &tiling = mapping.tiling;
  bool onChip = mapping.keptBytes <= mostSharedBytes;
  auto [module, common] = prepare(list, kernel, {.onChip = onChip});
  auto with = [&](ArrayRef<int64_t> numbers, ArrayRef<Argument> places) {
    Arguments arguments = common;
    append(arguments, numbers);
    llvm::append_range(arguments, places);
    return arguments;
  };
  constexpr int64_t slot = sizeof(rt::Slot);
  int64_t results = tiling.groups * tiling.columns;
  Argument columns = list.scratch(std::ssize(stages.columns) * tiling.rowTiles() * results * slot);
  Argument totals = list.scratch(std::ssize(stages.totals) * mapping.tiles() * slot);
  if (needsTiles(stages)) {
    int64_t blocks =
        std::min({mapping.tiles(), mostBlocks,
                  onChip ? mostBlocks : std::max<int64_t>(mostKeptBytes / mapping.keptBytes, 1)});
    Argument kept = list.scratch(onChip ? 0 : blocks * mapping.keptBytes);
    list.launch(module, "tiles", blocks, threadsPerBlock,
                with({mapping.team, tiling.rowsPerTile, tiling.columnsPerTile, mapping.pitch},
                     {kept, columns, totals}))
        .sharedBytes = onChip ? mapping.keptBytes : 0;
  }
  if (!stages.columns.empty()) {
    int64_t team = std::clamp<int64_t>(
        static_cast<int64_t>(llvm::bit_floor<uint64_t>(tiling.rowTiles() / 4)), 1, threadsPerWarp);
    list.launch(module, "columns", divideUp(results * team, threadsPerBlock), threadsPerBlock,
                with({team, tiling.rowTiles()}, columns));
  }
  if (!stages.finish.empty())
    list.launch(module, "totals", 1, stages.totals.empty() ? 1 : threadsPerBlock,
                with(mapping.tiles(), totals));
}

void add(LaunchList &list, const rt::MatmulStep &matmul, KernelOp kernel) {
  auto tilesOf = [&](int64_t side) {
    return sizeOf(matmul.batch) * divideUp(matmul.m, productTileSize(side)) *
           divideUp(matmul.n, productTileSize(side));
  };
  // The large square does more per load, but takes a large product to keep a GPU busy.
  bool large = matmul.type == rt::DType::Float32 && tilesOf(8) >= 64 &&
               std::min(matmul.m, matmul.n) > productTileSize(4);
  int64_t side = large ? 8 : 4;
  auto [module, arguments] = prepare(list, kernel, {.side = side});
  ProductOp product = *kernel.getOps<ProductOp>().begin();
  append(arguments, {matmul.m, matmul.n, matmul.k,
                     isSequential(product) ? matmul.k : rt::productBlockDepth(matmul.k)});
  append(arguments, matmul.batch);
  append(arguments, product.getLhs());
  append(arguments, product.getRhs());
  list.launch(module, "product", tilesOf(side), threadsPerBlock, arguments);
}

void add(LaunchList &list, const rt::CopyStep &copy, KernelOp) {
  const rt::Layout &layout = copy.target;
  Argument source = list.addressOf(0);
  if (layout.isRowMajor())
    return list.addCopy(copy.type, source, list.addressOf(1), layout.size(), 1);
  auto rank = static_cast<size_t>(layout.rank);
  list.addCopy(copy.type, source, list.addressOf(1), {layout.extents.data(), rank},
               {layout.steps.data(), rank});
}

void add(LaunchList &list, const rt::CheckStep &, KernelOp) { list.addCheck(); }
void add(LaunchList &list, const rt::RoutineStep &routine, KernelOp) { addRoutine(list, routine); }
// The host runs these two.
void add(LaunchList &, const rt::LoopStep &, KernelOp) {}
void add(LaunchList &, const rt::TapeStep &, KernelOp) {}

bool addStep(LaunchList &list, const rt::Step &step, Operation *op) {
  list.beginStep(step);
  std::visit([&](const auto &work) { add(list, work, dyn_cast<KernelOp>(op)); }, step.work);
  return list.endStep();
}

std::shared_ptr<const rt::cuda::Program> describeEachStep(const ExportedPlan &exported,
                                                          ModuleSource modules) {
  const rt::Plan &plan = *exported.plan;
  auto whole = std::make_shared<rt::cuda::Program>();
  whole->arenaBytes = plan.arenaBytes;
  for (auto [step, op] : llvm::zip_equal(plan.steps, exported.origins)) {
    std::shared_ptr<const rt::cuda::Program> &own = whole->steps.emplace_back();
    if (auto loop = dyn_cast<RepeatOp>(op); loop && loop.getNative()) {
      rt::fail(rt::ErrorCode::Internal, "this loop was fused for a CPU; use oblea-fuse=gpu");
      return nullptr;
    }
    if (step.needsHost() || isa<CheckOp>(op))
      continue;
    LaunchList list(plan, modules, true);
    if (!addStep(list, step, op))
      return nullptr;
    own = list.finish();
    whole->arenaBytes = std::max(whole->arenaBytes, own->arenaBytes);
  }
  for (const ExportedPlan &body : exported.bodies) {
    body.plan->device = describeEachStep(body, modules);
    if (!body.plan->device)
      return nullptr;
  }
  return whole;
}

} // namespace

std::shared_ptr<const rt::cuda::Program> describeLaunches(const ExportedPlan &exported,
                                                          ModuleSource modules) {
  rt::Plan &plan = *exported.plan;
  if (llvm::any_of(plan.steps, std::mem_fn(&rt::Step::needsHost)))
    return describeEachStep(exported, modules);
  schedule(plan, Checks::BeforeAllLaterSteps);
  estimateTimes(plan);
  LaunchList list(plan, modules);
  for (auto [step, op] : llvm::zip_equal(plan.steps, exported.origins))
    if (!addStep(list, step, op))
      return nullptr;
  return list.finish();
}

} // namespace oblea::gpu
