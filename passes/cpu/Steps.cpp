#include "passes/cpu/Steps.h"

#include "passes/cpu/LowerKernel.h"
#include "passes/cpu/LowerNest.h"
#include "passes/cpu/Traversal.h"
#include "runtime/plan/DirectProduct.h"
#include "runtime/plan/Pictures.h"
#include "runtime/plan/Tiling.h"

namespace oblea::cpu {
namespace {

using namespace ir;

/// In vector instructions: less than this is done before a second thread would have started.
constexpr int64_t smallestSharedWork = 24000;
/// In the same unit: about as long as optimizing a kernel takes.
constexpr double longestQuickWork = 1e7;
/// With more traffic than this, a result is out of the cache before anything reads it.
constexpr int64_t largestCachedTraffic = 48 << 20;

rt::Tiling tile(KernelOp kernel, const KernelStages &stages, const Traversal &traversal,
                int64_t lanes) {
  ArrayRef<int64_t> extents = kernel.getExtents();
  size_t groupAxes = traversal.folds() ? 0 : kernel.getGroups();
  int64_t groups = sizeOf(extents.take_front(groupAxes));
  int64_t rows = sizeOf(extents.drop_front(groupAxes).drop_back());
  int64_t columns = extents.back();
  if (stages.passes.empty() && stages.perRow.front().empty())
    return {.rows = 0};
  if (!stages.totals.empty())
    return rt::totalTiling(rows, columns);
  // Only the rows of a column reduction's tiles matter to the bits; the rest is a matter of speed.
  // Starting a tile costs a fifth of the least work that is worth one, so tiles are larger than
  // that where 32 of them remain.
  int64_t points = groups * rows * columns;
  int64_t least = rt::divideUp(smallestSharedWork / 4 * lanes, stages.cost + 1);
  int64_t size = std::max({rt::divideUp(points, 128), least, std::min(8 * least, points / 32)});
  if (traversal.items && (traversal.folds() || stages.columns.empty())) {
    int64_t unit = std::lcm(traversal.items->period(lanes), 64);
    return {1, rows, columns, std::min(rows, rt::roundUp(rt::divideUp(size, columns), unit)),
            columns};
  }
  if (llvm::any_of(stages.columns, [](AccumulateOp op) { return isSequential(op); }))
    return {groups, rows, columns, rows, std::min<int64_t>(columns, 1024)};
  if (!stages.columns.empty()) {
    rt::Tiling tiling{groups, rows, columns,
                      rt::rowsPerColumnTile(rows, kernel.getSumColumns().value_or(columns)),
                      columns};
    int64_t pieces = points > 4 * least ? rt::divideUp(2, groups * tiling.rowTiles()) : 1;
    if (!stages.hasRowReduction)
      tiling.columnsPerTile = std::min(
          columns, std::clamp<int64_t>(rt::roundUp(rt::divideUp(columns, pieces), 64), 256, 2048));
    return tiling;
  }
  bool wholeRows =
      stages.hasRowReduction || llvm::any_of(kernel.getOps<StoreOp>(), [&](StoreOp store) {
        return stages.levelOf(store) == KernelStages::PerRow;
      });
  if (traversal.kind == Traversal::TransposedRows) {
    int64_t pieces = rt::roundUp(rt::divideUp(rows, Traversal::mostRowsSideBySide), 2);
    return {1, rows, columns, std::min(rows, rt::roundUp(rt::divideUp(rows, pieces), 16)), columns};
  }
  if (!traversal.transposed.empty()) {
    // Whole bands.
    int64_t width = wholeRows
                        ? columns
                        : std::min(columns, std::max<int64_t>(512, rt::roundUp(size / rows, 64)));
    return {1, rows, columns,
            std::min(rows, rt::roundUp(rt::divideUp(size, width), rows < 256 ? 16 : 64)), width};
  }
  int64_t pieces = wholeRows ? 1 : rt::roundUp(rt::divideUp(columns, size), columns > size ? 2 : 1);
  return {1, rows, columns, std::min(rows, rt::divideUp(size, columns)),
          rt::roundUp(rt::divideUp(columns, pieces), 64)};
}

void reserveWorkspace(rt::KernelStep &step, KernelOp kernel, const Traversal &traversal,
                      int64_t lanes) {
  if (traversal.kind == Traversal::TransposedRows)
    step.workspace = static_cast<int64_t>(llvm::range_size(kernel.getOps<AccumulateOp>())) * 2 *
                     lanes * Traversal::mostRowsSideBySide;
  if (traversal.transposed.empty())
    return;
  // A band should use the whole of each cache line that it reads, and stay in the L2 cache. Rows
  // too long for both get the first, as far as memory allows.
  int64_t columns = step.tiling.columnsPerTile;
  int64_t rows = columns <= 1024 ? 64 : columns <= 2048 ? 32 : 16;
  step.bandRows =
      std::min({rows, step.tiling.rowsPerTile,
                rt::divideUp(Traversal::largestBand, columns * std::ssize(traversal.transposed))});
  step.bandPitch = rt::roundUp(columns, 32) + 16;
  step.workspace = std::ssize(traversal.transposed) * step.bandRows * step.bandPitch;
}

bool completeLoops(rt::KernelStep &loops, KernelOp kernel, int64_t traffic, const CpuTarget &target,
                   CodeSource code) {
  KernelStages stages(kernel);
  KernelSignature signature(kernel);
  Traversal traversal(kernel, stages);
  auto lower = [&](mlir::ModuleOp module) { lowerKernel(kernel, module, "kernel", target); };
  // Optimizing takes more than linear time, which a huge body or a huge scalar formula cannot
  // afford.
  bool isHuge = llvm::hasNItemsOrMore(*kernel.getBody(), 1500);
  // A row costs a few vectors however short it is.
  int64_t vectors = sizeOf(kernel.getExtents().drop_back()) *
                    (rt::divideUp(kernel.getExtents().back(), target.lanes) + 2);
  bool runsLong =
      static_cast<double>(vectors) * static_cast<double>(stages.cost) > longestQuickWork;
  loops = {.code = code({std::move(signature.key) + traversal.key(), lower, isHuge, runsLong}),
           .parameters = std::move(signature.parameters),
           .tiling = tile(kernel, stages, traversal, target.lanes),
           .totals = std::ssize(stages.totals),
           .columnTotals = traversal.folds() ? 0 : std::ssize(stages.columns),
           .scratchRows =
               static_cast<int64_t>(stages.scratchRows.size() + traversal.blockedColumns.size()),
           .streaming = traffic > largestCachedTraffic && !kernel.getLimits(),
           .limits = kernel.getLimits().value_or(ArrayRef<int64_t>()).vec(),
           .groupAxes = static_cast<int64_t>(kernel.getGroups()),
           .fewestShared = smallestSharedWork / (stages.cost + 1) * target.lanes};
  reserveWorkspace(loops, kernel, traversal, target.lanes);
  loops.parallel = vectors >= smallestSharedWork / (stages.cost + 1);
  return loops.code != nullptr;
}

/// On quick code a register tile keeps its sums in memory, and is many times slower.
bool runsLong(const rt::MatmulStep &matmul, const CpuTarget &target) {
  return static_cast<double>(sizeOf(matmul.batch) * matmul.m) *
             static_cast<double>(matmul.n * matmul.k) >
         longestQuickWork / 4 * target.lanes;
}

bool completeThinProduct(rt::MatmulStep &matmul, ProductOp product, const CpuTarget &target,
                         CodeSource code) {
  auto lower = [&](mlir::ModuleOp module) {
    lowerThinTile(matmul, product, module, "kernel", target);
  };
  std::array<int64_t, 7> key = {static_cast<int64_t>(matmul.type),
                                static_cast<int64_t>(matmul.b.type),
                                matmul.shape.height,
                                matmul.shape.width,
                                matmul.shape.thin,
                                matmul.a.isChained,
                                matmul.b.isChained};
  matmul.product =
      code({"thin product " + rt::toString(key), lower, false, runsLong(matmul, target)});
  return matmul.product != nullptr;
}

std::shared_ptr<const rt::KernelCode> compileTile(const rt::MatmulStep &matmul, rt::TileShape shape,
                                                  ProductOp product, const CpuTarget &target,
                                                  CodeSource code) {
  auto lower = [&](mlir::ModuleOp module) {
    lowerProductTile(product.getType(), shape, module, "kernel", target);
  };
  std::array<int64_t, 6> key = {static_cast<int64_t>(matmul.type),
                                shape.height,
                                shape.width,
                                shape.sequential,
                                shape.onWindows,
                                shape.direct};
  return code({"product " + rt::toString(key), lower, false, runsLong(matmul, target)});
}

/// A second tile takes a while to compile, so the columns that it saves have to be a part of a
/// large product.
bool repaysEdge(const rt::MatmulStep &matmul, int64_t saved, int64_t columns) {
  constexpr double leastSaved = 1 << 20;
  return 32 * saved > columns && matmul.limits.empty() &&
         static_cast<double>(sizeOf(matmul.batch) * matmul.m) *
                 static_cast<double>(matmul.k * saved) >
             leastSaved;
}

/// Gives the step its picture and the shape of its tile, if it is best done directly.
bool chooseDirect(rt::MatmulStep &matmul, ProductOp product, const CpuTarget &target) {
  matmul.picture = isSequential(product) ? nullptr : rt::findPicture(matmul);
  matmul.shape = chooseProductTile(product.getType(), rt::ProductTile::tallest, matmul.m, target);
  matmul.shape.direct = true;
  matmul.shape.rowsAhead = rowsAheadOf(product.getType(), matmul.shape, target);
  if (matmul.picture && !rt::isDirectFaster(matmul, lanesFor(product.getType(), target)))
    matmul.picture = nullptr;
  return matmul.picture != nullptr;
}

bool completeDirectProduct(rt::MatmulStep &matmul, ProductOp product, const CpuTarget &target,
                           CodeSource code) {
  matmul.product = compileTile(matmul, matmul.shape, product, target, code);
  int64_t saved = rt::roundUp(matmul.n, matmul.shape.height) - matmul.n;
  if (!matmul.product || !repaysEdge(matmul, saved, matmul.n))
    return matmul.product != nullptr;
  rt::TileShape edge = matmul.shape;
  --edge.height;
  matmul.edge = compileTile(matmul, edge, product, target, code);
  return matmul.edge != nullptr;
}

bool completeProduct(rt::MatmulStep &matmul, KernelOp kernel, const CpuTarget &target,
                     CodeSource code) {
  ProductOp product = *kernel.getOps<ProductOp>().begin();
  if (std::optional<rt::TileShape> thin = chooseThinTile(matmul, product, target)) {
    matmul.shape = *thin;
    return completeThinProduct(matmul, product, target, code);
  }
  // Only AVX-512 masks a load for nothing, and so can unfold windows as it multiplies.
  if (target.lanes == 16)
    matmul.windows = rt::tabulateWindows(matmul);
  else if (chooseDirect(matmul, product, target))
    return completeDirectProduct(matmul, product, target, code);
  if (std::optional<rt::TileShape> last = chooseLastTile(matmul, product, target)) {
    rt::MatmulStep transposed{.type = matmul.type, .a = matmul.b, .b = matmul.a, .shape = *last};
    if (!completeThinProduct(transposed, product, target, code))
      return false;
    matmul.last = transposed.product;
    matmul.lastShape = *last;
  }
  int64_t columns = matmul.n - matmul.lastShape.height;
  rt::TileShape &shape = matmul.shape;
  shape = (matmul.windows ? chooseWindowTile : chooseProductTile)(
      product.getType(), matmul.m, std::max<int64_t>(columns, 1), target);
  // Packing goes through b by whole cache lines, or else by single elements.
  int64_t line = 64 / rt::byteSize(matmul.type);
  if (shape.width > line && (!matmul.b.isStrided() || matmul.b.type != matmul.type))
    shape.width -= shape.width % line;
  shape.sequential = isSequential(product);
  shape.rowsAhead = rowsAheadOf(product.getType(), shape, target);
  matmul.product =
      columns == 0 && matmul.last ? matmul.last : compileTile(matmul, shape, product, target, code);
  rt::TileShape edge = shape;
  edge.width = rt::roundUp(columns % shape.width, lanesFor(product.getType(), target));
  if (matmul.product && edge.width != 0 && repaysEdge(matmul, shape.width - edge.width, columns)) {
    matmul.edge = compileTile(matmul, edge, product, target, code);
    matmul.edgeWidth = edge.width;
    if (!matmul.edge)
      return false;
  }
  matmul.storesAsIs =
      llvm::hasNItems(*kernel.getBody(), 2) && kernel.getNumOperands() == 2 && !kernel.getLimits();
  return matmul.product != nullptr;
}

bool completeNest(rt::LoopStep &step, RepeatOp loop, const CpuTarget &target, CodeSource code) {
  if (!ScalarNest(loop).isValid())
    return rt::fail(rt::ErrorCode::Internal, "this loop cannot be native");
  NestSignature signature(loop);
  auto lower = [&](mlir::ModuleOp module) { lowerNest(loop, signature, module, target); };
  step.code = code({signature.key, lower, signature.key.size() > 100'000, true});
  step.parameters = signature.parameters;
  return step.code != nullptr;
}

void countThinBytes(rt::Plan &plan) {
  llvm::SmallDenseMap<int32_t, int64_t> bytesOfBuffers;
  SmallVector<rt::MatmulStep *> products;
  for (rt::Step &step : plan.steps) {
    auto *matmul = std::get_if<rt::MatmulStep>(&step.work);
    if (!matmul || matmul->shape.thin == rt::TileShape::No)
      continue;
    products.push_back(matmul);
    // A factor may be a part of its buffer, or serve the whole batch.
    int64_t &bytes = bytesOfBuffers[step.buffers[1]];
    bytes = std::min(plan.buffers[step.buffers[1]].bytes, bytes + sizeOf(matmul->batch) *
                                                                      matmul->k * matmul->n *
                                                                      rt::byteSize(matmul->b.type));
  }
  int64_t total = llvm::sum_of(llvm::make_second_range(bytesOfBuffers));
  for (rt::MatmulStep *matmul : products)
    matmul->thinBytes = total;
}

} // namespace

bool completeSteps(const ExportedPlan &exported, const CpuTarget &target, CodeSource code) {
  for (auto [step, op] : llvm::zip_equal(exported.plan->steps, exported.origins)) {
    auto kernel = dyn_cast<KernelOp>(op);
    if (auto *loops = std::get_if<rt::KernelStep>(&step.work);
        loops && !completeLoops(*loops, kernel, step.bytes, target, code))
      return false;
    if (auto *matmul = std::get_if<rt::MatmulStep>(&step.work);
        matmul && !(completeLoops(matmul->epilogue, kernel, step.bytes, target, code) &&
                    completeProduct(*matmul, kernel, target, code)))
      return false;
    if (auto *loop = std::get_if<rt::LoopStep>(&step.work);
        loop && !loop->body && !completeNest(*loop, cast<RepeatOp>(op), target, code))
      return false;
    if (auto *routine = std::get_if<rt::RoutineStep>(&step.work); routine && !routine->kind)
      return rt::fail(rt::ErrorCode::Internal,
                      "the runtime has no routine for " + op->getName().getStringRef().str());
  }
  countThinBytes(*exported.plan);
  return llvm::all_of(exported.bodies,
                      [&](const ExportedPlan &body) { return completeSteps(body, target, code); });
}

} // namespace oblea::cpu
