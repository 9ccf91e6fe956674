#include "passes/gpu/Formulas.h"
#include "passes/gpu/LaunchList.h"
#include "passes/gpu/Lower.h"
#include "passes/gpu/Partials.h"
#include "passes/gpu/Routines.h"
#include "passes/gpu/Tiles.h"

namespace oblea::gpu {
namespace {

using namespace ir;
using rt::divideUp;

/// A kernel's parameters may take 4 KiB. These leave room for those of the mapping.
constexpr size_t mostKernelArguments = 470;

/// The launches of one kernel op, which all start with the arguments that `KernelBody` takes.
class KernelLaunches {
public:
  KernelLaunches(LaunchList &list, KernelOp kernel, const Share &share)
      : list(list), kernel(kernel), variant{share} {
    KernelSignature signature(kernel);
    variant.baked = list.bufferCount() + signature.parameters.size() > mostKernelArguments;
    variant.hasTable = list.bufferCount() > mostKernelArguments;
    key = signature.key + share.key();
    if (std::optional<ArrayRef<int64_t>> limits = kernel.getLimits())
      key += rt::toString({limits->data(), limits->size()});
    size_t factors = kernel.getOps<ProductOp>().empty() ? 0 : 2;
    for (size_t position = 0; position < list.bufferCount(); ++position) {
      bool byValue = list.bufferAt(position).kind == rt::Buffer::Operand && position >= factors;
      if (position < kernel.getNumOperands())
        variant.byValue.push_back(byValue);
      key += byValue ? 'v' : 'p';
      common.push_back(byValue ? Argument{Argument::Operand, list.bufferAt(position).where}
                               : list.addressOf(position));
    }
    for (Operation &op : *kernel.getBody())
      key += share.lanes == Lanes::Wide && isWide(&op, share.width) ? 'w' : 'n';
    if (variant.hasTable)
      common = {list.tabulate(common)};
    if (variant.baked)
      key += rt::toString(signature.parameters);
    else
      append(common, signature.parameters);
  }

  /// `detail` is what else the entry's code depends on.
  Launch &add(StringRef entry, const Twine &detail, int64_t blocks, int64_t threads,
              ArrayRef<int64_t> numbers, ArrayRef<Argument> places,
              llvm::function_ref<void(const Variant &, Operation *)> lower) {
    Arguments arguments = common;
    append(arguments, numbers);
    llvm::append_range(arguments, places);
    Module module =
        list.compile((key + entry + detail).str(), [&](Operation *into) { lower(variant, into); });
    return list.launch(module, entryName(kernel, entry), blocks, threads, arguments);
  }

  void addCombination(StringRef entry, const Twine &detail, int64_t parts, int64_t results,
                      ArrayRef<Argument> places,
                      llvm::function_ref<void(const Variant &, Operation *)> lower) {
    int64_t sharers = knownFormulas().sharersOf(parts, results);
    add(entry, detail, divideUp(results * sharers, threadsPerBlock), threadsPerBlock,
        {sharers, parts, results}, places, lower);
  }

private:
  LaunchList &list;
  KernelOp kernel;
  Variant variant;
  std::string key;
  Arguments common;
};

void add(LaunchList &list, const rt::KernelStep &, KernelOp kernel) {
  auto [share, domain, tiles, blocks, mostColumnParts] = mapKernel(kernel);
  KernelStages stages = stagesOf(kernel, share);
  KernelLaunches launches(list, kernel, share);
  if (stages.passes.empty() && stages.perRow.front().empty()) {
    launches.add("scalars", "", 1, 1, {}, {},
                 [&](const Variant &variant, Operation *to) { lowerScalars(kernel, variant, to); });
    return;
  }
  auto slots = [&](size_t reductions, int64_t count) {
    return list.scratch(static_cast<int64_t>(reductions * sizeof(rt::Slot)) * count);
  };
  int64_t rows = domain.groups * domain.rows;
  int64_t columns = domain.groups * domain.columns;
  size_t ofRows = share.splitsRows ? rowReductions(stages).size() : 0;
  Argument rowParts = slots(ofRows, rows * tiles.columnTiles);
  Argument rowResults = slots(ofRows, rows);
  Argument columnParts = slots(stages.columns.size(), mostColumnParts);
  Argument totalParts = slots(stages.totals.size(), blocks);

  for (size_t pass = 0; pass < (share.splitsRows ? stages.passes.size() : 1); ++pass) {
    launches.add(
        "tiles", Twine(pass), blocks, share.threads,
        {tiles.team, tiles.rowsPerTile, tiles.rowTiles, tiles.columnTiles},
        {rowParts, rowResults, columnParts, totalParts},
        [&](const Variant &variant, Operation *to) { lowerTiles(kernel, variant, pass, to); });
    auto storesScalars = [](ArrayRef<Operation *> ops) {
      return llvm::any_of(ops, llvm::IsaPred<StoreOp>);
    };
    if (share.splitsRows && (!reductionsOf(stages.passes[pass], Extent::Row).empty() ||
                             llvm::any_of(stages.perRow, storesScalars)))
      launches.addCombination(
          "rows", Twine(pass), tiles.columnTiles, rows, {rowParts, rowResults},
          [&](const Variant &variant, Operation *to) { lowerRows(kernel, variant, pass, to); });
  }
  bool mayHaveRowTiles =
      hasLimits(kernel) ? domain.rows > tiles.teams * fewestRowsPerTeam : tiles.rowTiles > 1;
  if (!stages.columns.empty() && mayHaveRowTiles)
    launches.addCombination(
        "columns", "", tiles.rowTiles, columns, columnParts,
        [&](const Variant &variant, Operation *to) { lowerColumns(kernel, variant, to); });
  if (!stages.finish.empty() && (share.splitsRows || (!stages.totals.empty() && blocks > 1)))
    launches.addCombination(
        "totals", "", blocks, 1, totalParts,
        [&](const Variant &variant, Operation *to) { lowerTotals(kernel, variant, to); });
}

void add(LaunchList &list, const rt::MatmulStep &matmul, KernelOp kernel) {
  ProductOp product = *kernel.getOps<ProductOp>().begin();
  auto [tile, share, blockDepth, partDepth, parts, blocks] =
      mapProduct(matmul, product, list.features);
  KernelLaunches launches(list, kernel, share);
  int64_t strips = sizeOf(matmul.batch) * matmul.m * divideUp(matmul.n, share.width);
  Arguments rest = {
      list.scratch(parts > 1 ? parts * strips * share.width * rt::byteSize(matmul.type) : 0)};
  append(rest, matmul.batch);
  append(rest, product.getLhs());
  append(rest, product.getRhs());
  std::array sizes = {matmul.m, matmul.n, matmul.k, blockDepth, partDepth, parts};
  std::string detail = rt::toString(
      std::array<int64_t, 4>{static_cast<int64_t>(matmul.a.type), std::ssize(matmul.batch),
                             isSequential(product), static_cast<int64_t>(product.getChained())});
  detail += rt::toString(matmul.limits);
  if (product.getJumps() || product.getPads())
    for (ArrayRef<int64_t> numbers : {product.getLhs().take_back(2), product.getRhs().take_back(2),
                                      product.getJumps().value_or(ArrayRef<int64_t>()),
                                      product.getPads().value_or(ArrayRef<int64_t>())})
      detail += rt::toString({numbers.data(), numbers.size()});
  auto lower = [&](const Variant &variant, Operation *module) {
    (tile.usesTensorCores ? lowerHalfProduct : lowerProduct)(kernel, variant, tile, module);
  };
  launches
      .add(tile.usesTensorCores ? "halves" : "product", detail + tile.key(), blocks, tile.threads(),
           sizes, rest, lower)
      .sharedBytes = tile.sharedBytes(product.getType());
  // Small blocks spread a small result over more multiprocessors.
  constexpr int64_t threads = 64;
  if (parts > 1)
    launches.add(
        "parts", detail, divideUp(strips, threads), threads, sizes, rest,
        [&](const Variant &variant, Operation *to) { lowerProductParts(kernel, variant, to); });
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
                                                          Features features, ModuleSource modules) {
  const rt::Plan &plan = *exported.plan;
  auto whole = std::make_shared<rt::cuda::Program>();
  whole->arenaBytes = plan.arenaBytes;
  for (auto [step, op] : llvm::zip_equal(plan.steps, exported.origins)) {
    std::shared_ptr<const rt::cuda::Program> &own = whole->steps.emplace_back();
    if (auto loop = dyn_cast<RepeatOp>(op); loop && loop.getNative()) {
      rt::fail(rt::ErrorCode::Internal, "this loop was fused for a CPU; use oblea-fuse=gpu");
      return nullptr;
    }
    if (step.needsHost() || step.staysOnCpu() || isa<CheckOp>(op))
      continue;
    LaunchList list(plan, features, modules, true);
    if (!addStep(list, step, op))
      return nullptr;
    auto made = std::make_shared<rt::cuda::Program>(*list.finish());
    if (auto kernel = dyn_cast<KernelOp>(op))
      made->formulas = formulasOf(kernel);
    own = made;
    whole->arenaBytes = std::max(whole->arenaBytes, own->arenaBytes);
  }
  for (const ExportedPlan &body : exported.bodies) {
    body.plan->device = describeEachStep(body, features, modules);
    if (!body.plan->device)
      return nullptr;
  }
  return whole;
}

} // namespace

std::shared_ptr<const rt::cuda::Program> describeLaunches(const ExportedPlan &exported,
                                                          Features features, ModuleSource modules) {
  rt::Plan &plan = *exported.plan;
  if (llvm::any_of(plan.steps,
                   [](const rt::Step &step) { return step.needsHost() || step.staysOnCpu(); }))
    return describeEachStep(exported, features, modules);
  schedule(plan, Checks::BeforeAllLaterSteps);
  estimateTimes(plan);
  LaunchList list(plan, features, modules);
  for (auto [step, op] : llvm::zip_equal(plan.steps, exported.origins))
    if (!addStep(list, step, op))
      return nullptr;
  return list.finish();
}

} // namespace oblea::gpu
