// Reports as JSON. Each struct lists its fields once, for writing and for reading alike.
#include "frontend/Diagnostics.h"
#include "jit/explain/Report.h"
#include "passes/plan/Arena.h"
#include "passes/plan/Validator.h"
#include "runtime/plan/Names.h"
#include "runtime/system/Utf8.h"

namespace oblea {
namespace {

namespace json = llvm::json;

constexpr int64_t formatVersion = 1;

// clang-format off
#define FIELD(name) visit(#name, it.name)
template <typename Visit> void fields(rt::Instruction &it, Visit visit) { FIELD(opcode); FIELD(type); FIELD(a); FIELD(b); FIELD(c); FIELD(immediate); }
template <typename Visit> void fields(rt::Buffer &it, Visit visit) { FIELD(kind); FIELD(where); FIELD(bytes); FIELD(storage); }
template <typename Visit> void fields(rt::Tiling &it, Visit visit) { FIELD(groups); FIELD(rows); FIELD(columns); FIELD(rowsPerTile); FIELD(columnsPerTile); }
template <typename Visit> void fields(rt::Layout &it, Visit visit) { FIELD(rank); FIELD(extents); FIELD(steps); }
template <typename Visit> void fields(rt::Site &it, Visit visit) { FIELD(file); FIELD(function); FIELD(line); FIELD(column); FIELD(endLine); FIELD(endColumn); }
template <typename Visit> void fields(rt::KernelStep &it, Visit visit) {
  FIELD(parameters); FIELD(tiling); FIELD(totals); FIELD(columnTotals); FIELD(scratchRows); FIELD(parallel); FIELD(streaming);
  FIELD(workspace); FIELD(bandRows); FIELD(bandPitch);
}
template <typename Visit> void fields(rt::Jump &it, Visit visit) { FIELD(every); FIELD(by); }
template <typename Visit> void fields(rt::MatrixPad &it, Visit visit) { FIELD(extent); FIELD(offset); FIELD(rowStride); FIELD(columnStride); FIELD(rowJumps); FIELD(columnJumps); }
template <typename Visit> void fields(rt::MatrixOperand &it, Visit visit) {
  FIELD(type); FIELD(offset); FIELD(batchStrides); FIELD(rowStride); FIELD(columnStride); FIELD(isChained); FIELD(rowJumps); FIELD(columnJumps); FIELD(pads);
}
template <typename Visit> void fields(rt::TileShape &it, Visit visit) { FIELD(height); FIELD(width); FIELD(sequential); FIELD(thin); FIELD(direct); }
template <typename Visit> void fields(rt::MatmulStep &it, Visit visit) {
  FIELD(epilogue); FIELD(type); FIELD(batch); FIELD(m); FIELD(n); FIELD(k); FIELD(a); FIELD(b); FIELD(shape); FIELD(storesAsIs);
}
template <typename Visit> void fields(rt::RoutineStep &it, Visit visit) { FIELD(kind); FIELD(type); FIELD(outer); FIELD(inner); FIELD(extents); FIELD(sharesIndices); }
template <typename Visit> void fields(rt::CopyStep &it, Visit visit) { FIELD(type); FIELD(target); FIELD(picked); }
template <typename Visit> void fields(rt::FormatSpec &it, Visit visit) { FIELD(align); FIELD(plus); FIELD(zeroPad); FIELD(grouped); FIELD(width); FIELD(precision); FIELD(style); }
template <typename Visit> void fields(rt::CheckStep &it, Visit visit) { FIELD(code); FIELD(pieces); FIELD(types); FIELD(trace); FIELD(formats); }
template <typename Visit> void fields(rt::LoopStep &it, Visit visit) { FIELD(body); FIELD(next); FIELD(parameters); FIELD(records); FIELD(tape); }
template <typename Visit> void fields(rt::TapeStep &it, Visit visit) { FIELD(pushes); FIELD(tapes); FIELD(bytes); }
template <typename Visit> void fields(rt::Step &it, Visit visit) {
  FIELD(work); FIELD(buffers); FIELD(inputCount); FIELD(isLaunch); FIELD(overwritable); FIELD(bytes); FIELD(flops);
}
template <typename Visit> void fields(rt::Timing &it, Visit visit) {
  FIELD(after); FIELD(duration); FIELD(earliest); FIELD(latest); FIELD(wavefront); FIELD(stream); FIELD(events);
}
template <typename Visit> void fields(rt::Node &it, Visit visit) {
  FIELD(kind); FIELD(type); FIELD(index); FIELD(children); FIELD(layout); FIELD(readOnly); FIELD(text);
}
template <typename Visit> void fields(rt::Write &it, Visit visit) { FIELD(object); FIELD(index); FIELD(node); FIELD(indexNode); }
template <typename Visit> void fields(rt::Plan &it, Visit visit) {
  FIELD(prologue); FIELD(buffers); FIELD(constants); FIELD(arenaBytes); FIELD(steps); FIELD(schedule); FIELD(criticalPath);
  FIELD(firstCommit); FIELD(nodes); FIELD(writes); FIELD(result); FIELD(stepTimes); FIELD(timedReplays);
}
template <typename Visit> void fields(SourceLine &it, Visit visit) { FIELD(file); FIELD(line); FIELD(text); }
template <typename Visit> void fields(StepReport &it, Visit visit) {
  FIELD(pattern); FIELD(extents); FIELD(boundary); FIELD(operations); FIELD(lines); FIELD(code); FIELD(body);
}
template <typename Visit> void fields(UnrolledLoop &it, Visit visit) { FIELD(line); FIELD(reason); }
template <typename Visit> void fields(PlanReport &it, Visit visit) { FIELD(function); FIELD(place); FIELD(inputs); FIELD(casts); FIELD(unrolled); FIELD(plan); FIELD(steps); }
template <typename Visit> void fields(std::pair<int32_t, int32_t> &it, Visit visit) { visit("input", it.first); visit("output", it.second); }
#undef FIELD
// clang-format on

using Work = decltype(rt::Step::work);
/// Of the alternatives, in order.
constexpr std::array<StringRef, std::variant_size_v<Work>> workNames = {
    "kernel", "matmul", "routine", "copy", "check", "loop", "tape"};

template <typename T>
concept Pointer = requires { typename T::element_type; };

class Writer {
public:
  explicit Writer(json::OStream &out) : out(out) {}

  template <typename T> void write(const T &value) {
    if constexpr (std::is_enum_v<T>) {
      out.value(StringRef(rt::wordFor(value)));
    } else if constexpr (std::is_same_v<T, bool>) {
      out.value(value);
    } else if constexpr (std::is_integral_v<T>) {
      out.value(static_cast<int64_t>(value));
    } else if constexpr (std::is_same_v<T, std::string>) {
      out.value(jsonText(value));
    } else if constexpr (std::is_pointer_v<T>) {
      write(std::string(value->name));
    } else if constexpr (Pointer<T>) {
      if (value)
        write(*value);
      else
        out.value(nullptr);
    } else if constexpr (std::is_same_v<T, Work>) {
      out.object([&] {
        std::visit([&](const auto &work) { member(workNames[value.index()], work); }, value);
      });
    } else if constexpr (std::ranges::range<T>) {
      out.array([&] { llvm::for_each(value, [&](const auto &item) { write(item); }); });
    } else {
      out.object([&] {
        fields(const_cast<T &>(value),
               [&](StringRef name, const auto &field) { member(name, field); });
        if constexpr (std::is_same_v<T, rt::Plan>) {
          ArenaBounds bounds = boundsOf(value);
          member("unplannedBytes", bounds.unplanned);
          member("lowerBoundBytes", bounds.lowest);
        }
      });
    }
  }

  template <typename T> void member(StringRef name, const T &value) {
    out.attributeBegin(name);
    write(value);
    out.attributeEnd();
  }

private:
  json::OStream &out;
};

/// Stands in for a type that has only its name. Like the real ones, these are never freed.
const rt::TypeInfo *typeNamed(StringRef name) {
  static auto *types = new llvm::StringMap<rt::TypeInfo>;
  return &types->try_emplace(name, rt::TypeInfo{.name = name.str()}).first->second;
}

bool refuse(json::Path path, llvm::StringLiteral why) {
  path.report(why);
  return false;
}

template <typename T> bool read(const json::Value &from, T &value, json::Path path);

template <typename T>
bool readMember(const json::Value &from, StringRef name, T &value, json::Path path) {
  const json::Value *member = from.getAsObject() ? from.getAsObject()->get(name) : nullptr;
  return member ? read(*member, value, path.field(name))
                : refuse(path.field(name), "missing value");
}

template <size_t Index = 0> bool readWork(const json::Value &from, Work &work, json::Path path) {
  if constexpr (Index == std::variant_size_v<Work>)
    return refuse(path, "unknown kind of step");
  else if (from.getAsObject() && from.getAsObject()->get(workNames[Index]))
    return readMember(from, workNames[Index], work.emplace<Index>(), path);
  else
    return readWork<Index + 1>(from, work, path);
}

template <typename T> bool read(const json::Value &from, T &value, json::Path path) {
  if constexpr (std::is_enum_v<T>) {
    std::optional<T> named = rt::parseWord<T>(from.getAsString().value_or(""));
    value = named.value_or(value);
    return named || refuse(path, "unknown name");
  } else if constexpr (std::is_same_v<T, bool> || std::is_same_v<T, std::string>) {
    return json::fromJSON(from, value, path);
  } else if constexpr (std::is_integral_v<T>) {
    std::optional<int64_t> number = from.getAsInteger();
    value = static_cast<T>(number.value_or(0));
    return static_cast<int64_t>(value) == number || refuse(path, "expected an integer in range");
  } else if constexpr (std::is_same_v<T, const rt::Routine *>) {
    value = rt::findRoutine(from.getAsString().value_or(""));
    return value || refuse(path, "unknown name");
  } else if constexpr (std::is_pointer_v<T>) {
    value = typeNamed(from.getAsString().value_or(""));
    return from.getAsString() || refuse(path, "expected a type's name");
  } else if constexpr (Pointer<T>) {
    // A native loop has no body.
    if (std::is_same_v<T, decltype(rt::LoopStep::body)> && from.getAsNull())
      return true;
    auto fresh = std::make_shared<std::remove_const_t<typename T::element_type>>();
    value = fresh;
    return read(from, *fresh, path);
  } else if constexpr (std::is_same_v<T, Work>) {
    return readWork(from, value, path);
  } else if constexpr (std::ranges::range<T>) {
    const json::Array *items = from.getAsArray();
    if constexpr (requires { value.resize(0); })
      value.resize(items ? items->size() : 0);
    if (!items || items->size() != value.size())
      return refuse(path, "expected an array of another length");
    return llvm::all_of(llvm::seq<unsigned>(value.size()),
                        [&](unsigned i) { return read((*items)[i], value[i], path.index(i)); });
  } else {
    bool succeeded = true;
    fields(value, [&](StringRef name, auto &field) {
      succeeded = succeeded && readMember(from, name, field, path);
    });
    return succeeded;
  }
}

/// The parser recurses, and a report is shallow: each loop in a loop adds five levels.
bool nestsTooDeeply(StringRef text) {
  int depth = 0;
  bool quoted = false;
  for (size_t at = 0; at < text.size() && depth <= 256; at += quoted && text[at] == '\\' ? 2 : 1) {
    quoted ^= text[at] == '"';
    depth += quoted ? 0 : StringRef("[{").contains(text[at]) - StringRef("]}").contains(text[at]);
  }
  return depth > 256;
}

} // namespace

void writeJson(const PlanReports &reports, llvm::raw_ostream &out) {
  json::OStream stream(out);
  stream.object([&] {
    Writer(stream).member("version", formatVersion);
    Writer(stream).member("plans", reports);
  });
  out << '\n';
}

llvm::Expected<PlanReports> readJson(StringRef text) {
  text.consume_front(rt::byteOrderMark);
  if (nestsTooDeeply(text))
    return llvm::createStringError("it nests too deeply to be a report");
  llvm::Expected<json::Value> document = json::parse(text);
  if (!document)
    return document.takeError();
  json::Path::Root root("report");
  int64_t version = 0;
  PlanReports reports;
  if (readMember(*document, "version", version, root) && version != formatVersion)
    return llvm::createStringError("it has format version " + Twine(version) + ", not " +
                                   Twine(formatVersion));
  if (version != formatVersion || !readMember(*document, "plans", reports, root))
    return root.getError();
  for (auto [number, report] : llvm::enumerate(reports)) {
    std::optional<std::string> fault = report->steps.size() == report->plan->steps.size()
                                           ? findFault(*report->plan)
                                           : "its steps do not match";
    if (fault)
      return llvm::createStringError("plan " + Twine(number) + " is invalid: " + *fault);
  }
  return reports;
}

} // namespace oblea
