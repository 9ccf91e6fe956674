// A plan is plain data: what one call of a transformed function does for one signature.
#pragma once

#include "runtime/plan/Prologue.h"
#include "runtime/plan/Tiling.h"
#include "runtime/plan/Windows.h"
#include "runtime/system/BufferPool.h"
#include "runtime/system/Error.h"
#include "runtime/tensor/Format.h"
#include "runtime/tensor/Layout.h"
#include "runtime/tensor/Transpose.h"

#include <atomic>
#include <functional>
#include <memory>
#include <variant>

namespace oblea::rt {

namespace cuda {
struct Program;
}

/// Where a step finds the bytes of one operand.
struct Buffer {
  enum Kind : uint8_t {
    /// The elements of the tensor or array with this number in the signature.
    Argument,
    /// A slot of the prologue.
    Operand,
    /// An offset into `Plan::constants`.
    Constant,
    /// An offset into the arena.
    Arena,
    /// The elements of this node of `Plan::nodes`.
    Result,
  };
  Kind kind = Arena;
  int64_t where = 0;
  int64_t bytes = 0;
  /// Arguments with the same number here may be views of the same memory.
  int64_t storage = 0;

  bool operator==(const Buffer &) const = default;
};

/// The argument of generated code, which knows this layout.
struct Tile {
  static constexpr int64_t largestBatch = 16;

  int64_t group;
  int64_t rowBegin;
  int64_t rowEnd;
  int64_t columnBegin;
  int64_t columnEnd;
  /// For the finishing functions, the number of partial results to combine.
  int64_t count;
  /// One slot per whole-domain reduction; the next tile's follow.
  Slot *totals;
  /// One padded row of slots per column reduction; the next row tile's follow.
  Slot *columnTotals;
  /// The worker's own padded rows, which keep values from one pass over a row to the next.
  /// In a matmul's epilogue, the products of the tile instead.
  char *scratch;
  /// The length of a padded row, in elements.
  int64_t pitch;
  /// How many rows go through each pass together. Each has padded rows of its own.
  int64_t batchRows;
  /// Results are too large for the cache, so stores may bypass it.
  int64_t streaming;
  /// More memory of the worker's own. What is read transposed is copied there, into `bandRows` rows
  /// of `bandPitch` slots for each load.
  Slot *workspace;
  int64_t bandRows;
  int64_t bandPitch;
  decltype(rt::transpose) *transpose;
  /// For code that `sumsColumnsInBlocks`: a power of two.
  int64_t rowsPerBlock;
};

using TileFunction = void (*)(char *const *buffers, const int64_t *parameters, const Tile *tile);

/// Faster code that does the same may take its place at any time.
class EntryPoint {
public:
  void set(TileFunction code) { function.store(code, std::memory_order_release); }
  /// Before any call. `signal` runs once, on the thread of a call, and must not throw.
  void signalWhenHot(std::function<void()> signal) {
    whenHot = std::move(signal);
    callsUntilHot = 32;
  }
  explicit operator bool() const { return function.load(std::memory_order_relaxed); }
  void operator()(char *const *buffers, const int64_t *parameters, const Tile *tile) const {
    if (callsUntilHot.load(std::memory_order_relaxed) > 0 && callsUntilHot.fetch_sub(1) == 1)
        [[unlikely]]
      whenHot();
    function.load(std::memory_order_acquire)(buffers, parameters, tile);
  }

private:
  std::atomic<TileFunction> function = nullptr;
  mutable std::atomic<int32_t> callsUntilHot = 0;
  std::function<void()> whenHot;
};

/// Machine code, which lives as long as a plan or the kernel cache holds it.
struct KernelCode {
  virtual ~KernelCode() = default;

  EntryPoint tile;
  EntryPoint finishTotals;
  EntryPoint finishColumns;
};

/// For each axis, the position of the step's buffer that holds its length, or -1. Empty if the step
/// always goes through all of each.
using Limits = std::vector<int64_t>;

struct KernelStep {
  std::shared_ptr<const KernelCode> code;
  std::vector<int64_t> parameters;
  Tiling tiling;
  int64_t totals = 0;
  int64_t columnTotals = 0;
  int64_t scratchRows = 0;
  /// In slots.
  int64_t workspace = 0;
  int64_t bandRows = 0;
  int64_t bandPitch = 0;
  bool parallel = false;
  bool streaming = false;
  /// With these, the extents in `parameters` and `tiling` are only bounds.
  Limits limits;
  int64_t groupAxes = 0;
  /// Fewer points than this are not worth a second thread.
  int64_t fewestShared = 0;
};

/// After `every` rows or columns, the next lies further on than the stride says.
struct Jump {
  int64_t every = 1;
  int64_t by = 0;

  bool operator==(const Jump &) const = default;
};

/// An element of a matrix is zero, and is not read, unless its coordinate is from 0 up to `extent`.
/// Coordinates fit 32 bits.
struct MatrixPad {
  int64_t extent = 1;
  int64_t offset = 0;
  int64_t rowStride = 0;
  int64_t columnStride = 0;
  std::vector<Jump> rowJumps;
  std::vector<Jump> columnJumps;

  bool operator==(const MatrixPad &) const = default;
};

/// A stack of matrices, in elements from the start of a buffer.
struct MatrixOperand {
  /// The product's type or, for float32, one of 8 or 16 bits.
  DType type = DType::Float32;
  int64_t offset = 0;
  std::vector<int64_t> batchStrides;
  int64_t rowStride = 0;
  int64_t columnStride = 0;
  /// As in `ProductTile`.
  bool isChained = false;
  /// Each one's `every` is a multiple of the one before.
  std::vector<Jump> rowJumps;
  std::vector<Jump> columnJumps;
  /// At most two.
  std::vector<MatrixPad> pads;

  bool isStrided() const { return rowJumps.empty() && columnJumps.empty() && pads.empty(); }
  bool operator==(const MatrixOperand &) const = default;
};

/// The argument of a generated register tile, which multiplies a by b over `depth` into c. Strides
/// are in bytes.
struct ProductTile {
  static constexpr int64_t tallest = 6;
  /// A tile on windows may be taller, which divides the usual numbers of channels.
  static constexpr int64_t tallestOnWindows = 8;
  enum Mode : int64_t {
    Overwrite = 0,
    /// The chains of multiply-adds go on from what c holds.
    Resume = 1,
    /// The sums are added to what c holds.
    Accumulate = 2,
  };

  int64_t depth;
  const char *a;
  std::array<int64_t, tallestOnWindows> aRowOffsets;
  int64_t aStride;
  const char *b;
  int64_t bStride;
  char *c;
  int64_t cStride;
  int64_t mode;
  /// 1 if that operand is a gradient, whose zeros add nothing even against an infinity or a NaN.
  int64_t aIsChained;
  int64_t bIsChained;
  /// For a tile that `masksEdge`: how many columns of b there are from here on.
  int64_t columns;
  /// A tile fetches its `rowsAhead` from here, this far apart, as deep as it goes.
  const char *ahead;
  int64_t aheadStride;
  /// If not null, a tile `onWindows` fills b from here as it goes. Then follow its rows of the
  /// table, and the byte in `shown` of its first column.
  const char *windows;
  const WindowRow *rows;
  const uint8_t *shown;
  /// For a `direct` tile: how far each column of a is from its start. `aStride` is not used.
  const int64_t *taps;
};

/// The argument of a thin product's tile, which goes across `ProductTile::columns` if it reads b
/// along its rows. For each byte of b that it reads it prefetches one that comes later.
struct ThinTile {
  ProductTile product;
  /// Along rows, it prefetches `aheadStride` further for each row, and this for each column.
  int64_t aheadPerColumn;
  /// Along columns, it moves `ahead` on in the order of memory. After so many more rows of the
  /// tile, `ahead` moves `skip` further, and `steps` are left.
  int64_t stepsLeft;
  int64_t steps;
  int64_t skip;
  /// No cache can keep b until it is read again, so it should not evict what one can keep.
  int64_t passesThrough;
};

struct TileShape {
  /// A thin product has so few rows that b is read once, as it is stored, along its rows or along
  /// its columns. `ProductTile::bStride` is then that of the other direction.
  enum Thin : uint8_t { No, AlongRows, AlongColumns };

  int64_t height = 0;
  int64_t width = 0;
  /// Each product is rounded, and one sum runs through all the blocks.
  bool sequential = false;
  Thin thin = No;
  /// It can pack b itself, through a `WindowTable`.
  bool onWindows = false;
  /// It serves `multiplyDirect`. It finds the columns of a through a table.
  bool direct = false;
  /// How many rows it prefetches from `ProductTile::ahead`: 0, or a power of two.
  int64_t rowsAhead = 0;

  /// A short tile has too little work to pay for packing the last columns of b.
  bool masksEdge() const { return height < ProductTile::tallest && !onWindows && !direct; }
};

constexpr int64_t productBlockLimit = 384;
constexpr int64_t productBlockUnit = 32;
/// A product is summed in blocks of this much of the inner dimension. They start at multiples of
/// 32, where a GPU's wide loads do.
constexpr int64_t productBlockDepth(int64_t k) {
  return std::min(k, roundUp(divideUp(k, divideUp(k, productBlockLimit)), productBlockUnit));
}

struct Picture;

/// Multiplies its first two buffers and hands each finished block to the epilogue.
struct MatmulStep {
  KernelStep epilogue;
  DType type = DType::Float32;
  std::vector<int64_t> batch;
  int64_t m = 0;
  int64_t n = 0;
  int64_t k = 0;
  MatrixOperand a;
  MatrixOperand b;
  /// Its `tile` takes a `ProductTile`.
  std::shared_ptr<const KernelCode> product;
  TileShape shape;
  std::shared_ptr<const WindowTable> windows;
  /// Of b, for a `direct` tile.
  std::shared_ptr<const Picture> picture;
  /// If not null, a narrower tile for the last columns, when there are no more than `edgeWidth`.
  /// A `direct` one is a row shorter instead.
  std::shared_ptr<const KernelCode> edge;
  int64_t edgeWidth = 0;
  /// If not null, the thin tile of `LastColumns`, which takes as many as it is high from the
  /// others.
  std::shared_ptr<const KernelCode> last;
  TileShape lastShape;
  /// Of the distinct right factors of all the plan's thin products.
  int64_t thinBytes = 0;
  /// The epilogue only stores the product, so whole tiles can go straight to the result.
  bool storesAsIs = false;
  /// Of the batch's axes, m, n and k.
  Limits limits;
};

struct RoutineStep;
struct StepContext;

/// Work that gains nothing from generated code. `Routines.cpp` lists them.
struct Routine {
  std::string_view name;
  int64_t (*scratchBytes)(const RoutineStep &step, int threads);
  void (*run)(const RoutineStep &step, const StepContext &context);
  /// Its result may be the memory of its first operand, and is then cheaper.
  bool worksInPlace = false;
  /// A GPU has no kernel for it, and hands its buffers to the CPU.
  bool staysOnCpu = false;
};

/// Null if there is none of that name.
const Routine *findRoutine(std::string_view name);

/// Its buffers are row-major, and most routines see them all as outer x extent x inner.
struct RoutineStep {
  const Routine *kind = nullptr;
  /// Of the first buffer.
  DType type = DType::Float32;
  int64_t outer = 1;
  int64_t inner = 1;
  /// The extent of each buffer.
  std::vector<int64_t> extents;
  /// For a scatter: the indices are one line, which serves for all.
  bool sharesIndices = false;

  bool operator==(const RoutineStep &) const = default;
};

/// Copies its first buffer, which is row-major, into the second.
struct CopyStep {
  DType type = DType::Float32;
  Layout target;
  /// If not 0, it copies so many elements, to the row-major positions that a buffer between the two
  /// holds.
  int64_t picked = 0;
};

/// Fails if its first buffer holds true. The other buffers hold the values that the message shows.
struct CheckStep {
  ErrorCode code = ErrorCode::Assert;
  /// The message, with a value between each two pieces.
  std::vector<std::string> pieces;
  std::vector<DType> types;
  std::vector<Site> trace;
  std::vector<FormatSpec> formats;
};

struct Plan;

/// Its buffers hold whether to enter the loop, the first values of what it carries, its other
/// inputs, and then the last values.
struct LoopStep {
  /// One round, whose arguments are the carried values and then the other inputs. If there is none,
  /// `code` is the whole loop, and takes a `Nest`.
  std::shared_ptr<Plan> body;
  /// The body's buffers that hold whether to go on, and then each carried value. Such a buffer is
  /// the argument of any carried value, or the result of its own number.
  std::vector<int32_t> next;
  std::shared_ptr<const KernelCode> code;
  std::vector<int64_t> parameters;
  /// Whether a round pushes records that outlive it.
  bool records = false;
  /// If not negative, the carried tape that is all it records on. It pops none, so its rounds can
  /// run again to make the records anew.
  int32_t tape = -1;
};

/// Its buffers hold tapes, the entries to push, new tapes, and the entries that were popped.
struct TapeStep {
  bool pushes = true;
  int64_t tapes = 1;
  /// Of each entry in one record.
  std::vector<int64_t> bytes;
};

struct Step {
  std::variant<KernelStep, MatmulStep, RoutineStep, CopyStep, CheckStep, LoopStep, TapeStep> work;
  /// Indices into `Plan::buffers`: the inputs, then the outputs.
  std::vector<int32_t> buffers;
  int32_t inputCount = 0;
  /// Scalar arithmetic and checks are not launches of their own.
  bool isLaunch = true;
  /// The pairs of positions in `buffers`, input and output, that may be the same memory.
  std::vector<std::pair<int32_t, int32_t>> overwritable;
  /// Estimates of the work.
  int64_t bytes = 0;
  int64_t flops = 0;

  /// Whether the host has to take part in it, as it must to allocate or to decide. It can fail.
  bool needsHost() const {
    return std::holds_alternative<LoopStep>(work) || std::holds_alternative<TapeStep>(work);
  }
  bool staysOnCpu() const {
    const auto *routine = std::get_if<RoutineStep>(&work);
    return routine && routine->kind && routine->kind->staysOnCpu;
  }
};

/// How a step relates to the others. The CPU runs steps in order, each on all threads; an executor
/// with several queues may run them on their streams instead.
struct Timing {
  /// The steps that must come first: those that wrote what it reads, or used the memory it writes.
  std::vector<int32_t> after;
  /// In estimated nanoseconds. It can start at any time between these two without delaying the end.
  int64_t duration = 0;
  int64_t earliest = 0;
  int64_t latest = 0;
  /// Steps of one wavefront do not depend on each other.
  int32_t wavefront = 0;
  int32_t stream = 0;
  /// The steps on other streams whose events it waits for.
  std::vector<int32_t> events;
};

/// One value that the call hands out or stores.
struct Node {
  enum Kind : uint8_t {
    /// The bits in `index`; for a reference, null.
    Constant,
    /// Slot `index` of the prologue.
    Operand,
    /// The scalar in buffer `index`.
    Element,
    /// Object `index` of the signature.
    Argument,
    Text,
    /// A new tensor, filled by the steps.
    Tensor,
    /// A new tensor with the lengths in `children`, from the start of each axis of buffer `index`.
    /// `layout` is the buffer's.
    Corner,
    /// Shares the storage of node `children[0]`, from the offset in slot `index` on; a second
    /// child is a further offset, which the steps compute.
    View,
    /// A new array of `index` items: the children or, without any, what the steps fill in.
    Array,
    /// A new array of `index` objects, each field of which comes from one buffer in `children`.
    Batch,
    /// A new object with its fields in `children`.
    Instance,
    /// Node `children[1]` if node `children[0]` is true, and else `children[2]`.
    Choice,
  };
  Kind kind = Constant;
  const TypeInfo *type = nullptr;
  int64_t index = 0;
  std::vector<int32_t> children;
  Layout layout;
  bool readOnly = false;
  std::string text;
};

/// Stores a node into a field or an item of an object of the signature.
struct Write {
  int32_t object = 0;
  int64_t index = 0;
  int32_t node = 0;
  /// If not negative, the node that holds the index.
  int32_t indexNode = -1;
};

/// Makes a node the holder of a class's static fields, if node `condition` is true.
struct Initialization {
  Statics *statics = nullptr;
  int32_t node = 0;
  int32_t condition = 0;
};

struct Plan {
  std::vector<Instruction> prologue;
  std::vector<Buffer> buffers;
  std::vector<char> constants;
  int64_t arenaBytes = 0;
  /// In a topological order that follows the source.
  std::vector<Step> steps;
  std::vector<Timing> schedule;
  std::vector<int32_t> criticalPath;
  /// Steps from here on may write to arguments, so nothing fails or is interrupted after it.
  size_t firstCommit = 0;
  std::vector<Node> nodes;
  std::vector<Write> writes;
  std::vector<Initialization> initializations;
  /// The node to return, or -1.
  int32_t result = -1;
  /// If set, the steps have no machine code, and these launches carry them out on a GPU.
  std::shared_ptr<const cuda::Program> device;
  /// If not empty, replays keep each step's shortest time here, in nanoseconds.
  mutable std::vector<int64_t> stepTimes;
  mutable int64_t timedReplays = 0;
};

/// Runs the steps, given the slots that the prologue filled.
bool execute(const Plan &plan, Object *const *objects, Slot *slots, Slot *result);

} // namespace oblea::rt
