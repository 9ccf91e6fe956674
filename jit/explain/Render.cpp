// Reports as text and as Graphviz drawings.
#include "jit/explain/Report.h"
#include "passes/plan/Arena.h"
#include "runtime/system/Utf8.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/JSON.h"

namespace oblea {
namespace {

std::string scaled(int64_t amount, double step, ArrayRef<StringRef> units) {
  auto value = static_cast<double>(amount);
  size_t unit = 0;
  for (; value >= step && unit + 1 < units.size(); ++unit)
    value /= step;
  return llvm::formatv(unit == 0 || value >= 100 ? "{0:F0} {1}" : "{0:F1} {1}", value, units[unit]);
}

std::string bytes(int64_t count) { return scaled(count, 1024, {"B", "KiB", "MiB", "GiB", "TiB"}); }
std::string flops(int64_t count) {
  return scaled(count, 1000, {"FLOP", "kFLOP", "MFLOP", "GFLOP", "TFLOP"});
}
std::string duration(int64_t nanoseconds) {
  return scaled(nanoseconds, 1000, {"ns", "us", "ms", "s"});
}
std::string counted(int64_t count, StringRef noun) {
  return std::to_string(count) + " " + noun.str() + (count == 1 ? "" : "s");
}

template <typename Range> std::string joined(const Range &numbers, StringRef separator) {
  return llvm::join(
      llvm::map_to_vector(numbers, [](int64_t number) { return std::to_string(number); }),
      separator);
}

/// At most `width` code points, and no control characters.
std::string clipped(StringRef text, size_t width) {
  std::string shown;
  for (size_t points = 0;
       char byte : llvm::json::isUTF8(text) ? text.str() : llvm::json::fixUTF8(text)) {
    if (rt::startsCodePoint(byte) && points++ == width)
      return shown + "...";
    shown += byte >= 0 && (byte < ' ' || byte == 127) ? ' ' : byte;
  }
  return shown;
}

std::string titleOf(const StepReport &step) {
  return clipped(step.pattern, 40) + (step.extents.empty() ? "" : " " + rt::toString(step.extents));
}

std::string workOf(const rt::Plan &plan, size_t number) {
  const rt::Step &step = plan.steps[number];
  bool ran = number < plan.stepTimes.size() &&
             plan.stepTimes[number] != std::numeric_limits<int64_t>::max();
  return bytes(step.bytes) + (step.flops ? ", " + flops(step.flops) : "") +
         (plan.device && step.staysOnCpu() ? ", on the CPU" : "") +
         (ran ? ", " + duration(plan.stepTimes[number]) : "");
}

std::string memoryOf(const rt::Plan &plan) {
  ArenaBounds bounds = boundsOf(plan);
  int64_t results = 0;
  for (const rt::Buffer &buffer : plan.buffers)
    results += buffer.kind == rt::Buffer::Result ? buffer.bytes : 0;
  return "arena " + bytes(plan.arenaBytes) + " (unplanned " + bytes(bounds.unplanned) +
         ", lower bound " + bytes(bounds.lowest) + "), results " + bytes(results);
}

std::string placeOf(const SourceLine &line, StringRef mainFile) {
  return (line.file == mainFile ? "line   " : clipped(line.file, 400) + ":") +
         std::to_string(line.line) + ": " + clipped(line.text, 90);
}

/// `prefix` has the numbers of the loops around the steps.
void writeSteps(const rt::Plan &plan, ArrayRef<StepReport> steps, StringRef mainFile,
                const std::string &prefix, llvm::raw_ostream &out) {
  std::string indent(2 + 3 * llvm::count(prefix, '.'), ' ');
  for (auto [number, step, timing] : llvm::enumerate(steps, plan.schedule)) {
    out << '\n'
        << indent << prefix << number << ' ' << titleOf(step) << ": " << workOf(plan, number)
        << '\n';
    if (!step.operations.empty())
      out << indent << "   does   " << clipped(step.operations, 300) << '\n';
    if (number > 0)
      out << indent << "   apart  because " << clipped(step.boundary, 300) << '\n';
    if (!timing.after.empty())
      out << indent << "   after  " << prefix << joined(timing.after, ", " + prefix) << '\n';
    for (const SourceLine &line : step.lines)
      out << indent << "   " << placeOf(line, mainFile) << '\n';
    const auto *loop = std::get_if<rt::LoopStep>(&plan.steps[number].work);
    if (loop && loop->body && loop->body->steps.size() == step.body.size())
      writeSteps(*loop->body, step.body, mainFile, prefix + std::to_string(number) + ".", out);
  }
}

void writePlan(const PlanReport &report, llvm::raw_ostream &out) {
  const rt::Plan &plan = *report.plan;
  out << clipped(report.function, 200) << " at " << clipped(report.place.file, 400) << ':'
      << report.place.line << '\n';
  if (!report.inputs.empty())
    out << "  reads " << clipped(llvm::join(report.inputs, ", "), 300) << '\n';
  out << "  " << counted(llvm::count_if(plan.steps, std::mem_fn(&rt::Step::isLaunch)), "kernel")
      << ", " << counted(plan.timedReplays, "call") << "; times are each step's shortest\n";
  if (report.casts)
    out << "  " << counted(report.casts, "cast") << " inserted for mixed precision\n";
  int32_t wavefronts = 0;
  int32_t streams = 0;
  for (const rt::Timing &timing : plan.schedule) {
    wavefronts = std::max(wavefronts, timing.wavefront + 1);
    streams = std::max(streams, timing.stream + 1);
  }
  for (const UnrolledLoop &loop : report.unrolled)
    out << "  a loop unrolls because " << clipped(loop.reason, 300) << "\n     "
        << placeOf(loop.line, report.place.file) << '\n';
  writeSteps(plan, report.steps, report.place.file, "#", out);
  out << "\n  memory: " << memoryOf(plan) << '\n';
  if (!plan.steps.empty())
    out << "  critical path: #" << joined(plan.criticalPath, " > #") << "; "
        << counted(wavefronts, "wavefront") << " on " << counted(streams, "stream") << '\n';
}

/// Left-aligned lines of a quoted label. Users' text must not act as an escape or an entity.
std::string dotLines(ArrayRef<std::string> lines) {
  std::string label = "\"";
  for (const std::string &line : lines) {
    for (char letter : clipped(line, 72))
      label += letter == '"'    ? "\\\""
               : letter == '\\' ? "\\\\"
               : letter == '&'  ? "&amp;"
                                : std::string(1, letter);
    label += "\\l";
  }
  return label + "\"";
}

void drawPlan(const PlanReport &report, size_t id, llvm::raw_ostream &out) {
  const rt::Plan &plan = *report.plan;
  out << "  subgraph cluster_" << id
      << " {\n    label=" << dotLines({report.function, memoryOf(plan)}) << ";\n";
  DenseSet<int32_t> critical(plan.criticalPath.begin(), plan.criticalPath.end());
  DenseMap<int32_t, int32_t> producers;
  for (int32_t number = 0; number < std::ssize(plan.steps); ++number) {
    const StepReport &step = report.steps[number];
    SmallVector<std::string> lines = {"#" + std::to_string(number) + " " + titleOf(step),
                                      workOf(plan, number)};
    for (const SourceLine &line : ArrayRef(step.lines).take_front(3))
      lines.push_back(std::to_string(line.line) + ": " + clipped(line.text, 44));
    if (step.lines.size() > 3)
      lines.push_back("and " + counted(std::ssize(step.lines) - 3, "more line"));
    StringRef colour = llvm::StringSwitch<StringRef>(step.pattern)
                           .StartsWith("matmul", "#fde3c8")
                           .Case("row", "#dcf0d8")
                           .Case("reduction", "#e8def5")
                           .Case("elementwise", "#d9eaf7")
                           .Default("#eeeeee");
    out << "    p" << id << "_" << number << " [label=" << dotLines(lines) << ", fillcolor=\""
        << colour << "\"" << (critical.contains(number) ? ", penwidth=2.5" : "") << "];\n";

    // Solid edges carry data; dashed ones only order steps that use the same memory.
    const rt::Step &work = plan.steps[number];
    std::map<int32_t, int64_t> carried;
    for (int32_t buffer :
         DenseSet<int32_t>(work.buffers.begin(), work.buffers.begin() + work.inputCount))
      if (producers.contains(buffer))
        carried[producers[buffer]] += plan.buffers[buffer].bytes;
    for (int32_t buffer : ArrayRef(work.buffers).drop_front(work.inputCount))
      producers[buffer] = number;
    for (int32_t other : plan.schedule[number].after)
      out << "    p" << id << "_" << other << " -> p" << id << "_" << number
          << (carried.contains(other) ? " [label=\" " + bytes(carried[other]) + "\"];\n"
                                      : " [style=dashed, color=gray60];\n");
  }
  out << "  }\n";
}

} // namespace

void writeText(const PlanReports &reports, llvm::raw_ostream &out) {
  if (reports.empty())
    out << "No plan was built: no transformed function was called.\n";
  for (auto [number, report] : llvm::enumerate(reports))
    writePlan(*report, out << (number ? "\n" : "") << "plan " << number << ": ");
}

void writeDot(const PlanReports &reports, llvm::raw_ostream &out) {
  out << "digraph plans {\n  graph [fontname=Helvetica, labeljust=l, color=gray70];\n"
         "  node [shape=box, style=\"rounded,filled\", fontname=Helvetica, fontsize=11];\n"
         "  edge [fontname=Helvetica, fontsize=10];\n";
  for (auto [number, report] : llvm::enumerate(reports))
    drawPlan(*report, number, out);
  out << "}\n";
}

} // namespace oblea
