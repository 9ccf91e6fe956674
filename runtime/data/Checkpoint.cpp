#include "runtime/data/Checkpoint.h"

#include "runtime/data/AtomicFile.h"
#include "runtime/data/Blanks.h"
#include "runtime/data/CheckpointFile.h"
#include "runtime/data/Messages.h"
#include "runtime/data/Migration.h"
#include "runtime/system/Error.h"

#include <charconv>
#include <numeric>
#include <ranges>
#include <unordered_map>

namespace oblea::rt::data {
namespace {

using Entry = CheckpointFile::Entry;

std::optional<State> stateOf(Object &root, const std::string &rootPath,
                             const Renumbering &numbers = {}) {
  if (root.type->kind == TypeInfo::String || root.type->kind == TypeInfo::Function)
    return refuse("expected an object, an array or a tensor, found a " +
                  std::string(root.type->kind == TypeInfo::String ? "string" : "function"));
  return collectState(root, rootPath, safetensors::largestHeader, numbers);
}

/// The part's elements, from those that have its axes in reverse order.
std::optional<Bytes> transpose(const Bytes &elements, const StatePart &part) {
  std::optional<Bytes> swapped = Bytes::allocate(elements.size());
  Layout stored;
  for (int64_t step = 1; int64_t extent : part.shape) {
    stored.append(extent, step);
    step *= extent;
  }
  if (swapped)
    copyElements(part.type, swapped->data(), Layout::rowMajor(part.shape), elements.data(), stored);
  return swapped;
}

/// Reads and checks everything first, and only then writes, unless the object is new.
class Loader {
public:
  Loader(const CheckpointFile &file, const State &state, const LoadOptions &options,
         std::set<const Entry *> passedOver)
      : file(file), state(state), options(options), used(std::move(passedOver)) {
    for (const auto &[name, entry] : file.names())
      byFirstPath[firstPath(name, state.aliases)].push_back(entry);
    for (const StatePart &part : state.parts)
      if (part.tensor)
        ++uses[part.tensor->storage];
  }

  /// Gives the names that were not used.
  std::optional<std::vector<std::string>> load() {
    std::vector<const StatePart *> named;
    for (const StatePart &part : state.parts)
      if (nameOf(part))
        named.push_back(&part);
    if (options.blanks && !endBlanks(*options.blanks, named))
      return std::nullopt;
    size_t passedOver = used.size();
    for (const StatePart *part : named)
      if (!stage(*part))
        return std::nullopt;
    if (staged.empty() && used.size() == passedOver && !named.empty()) {
      failMissing(*named.front());
      return std::nullopt;
    }
    std::vector<std::string> unused;
    for (const Entry &entry : file.entries())
      if (!used.contains(&entry))
        unused.push_back(entry.name);
    auto fits = [&](const std::string &name) {
      return !options.names.empty() || checkLength(name);
    };
    bool isLoaded = std::ranges::all_of(unused, fits) && writeAll();
    return isLoaded ? std::optional(std::move(unused)) : std::nullopt;
  }

private:
  struct Staged {
    const StatePart *part;
    Bytes elements;
  };

  size_t numberOf(const StatePart &part) const { return &part - state.parts.data(); }
  std::optional<std::string> nameOf(const StatePart &part) const {
    return options.names.empty() ? part.path : options.names[numberOf(part)];
  }
  bool isTransposed(const StatePart &part) const {
    return options.transposed.contains(part.tensor) ||
           (!options.swaps.empty() && options.swaps[numberOf(part)]);
  }
  bool isView(const StatePart &part) const {
    return part.tensor && uses.at(part.tensor->storage) > 1;
  }

  bool failMissing(const StatePart &part) const {
    if (std::string name = nameOf(part).value_or(part.path); name != part.path)
      return file.failMissing("tensor", name, "; it is wanted for " + quote(part.path));
    std::string advice;
    if (!part.tensor && !options.tensorsOnly)
      advice = "; to let scalars keep their values, use Checkpoint.loadTensors or loadPyTorch";
    auto longer = std::ranges::find_if(
        file.entries(), [&](const Entry &entry) { return entry.name.ends_with("." + part.path); });
    if (options.part.empty() && longer != file.entries().end())
      advice =
          "; to load the part " +
          quote(longer->name.substr(0, longer->name.size() - part.path.size() - 1)) +
          (options.blanks ? ", put that before each name" : ", give that as the third argument");
    return file.failMissing(part.tensor ? "tensor" : "value", part.path, advice);
  }

  bool checkShape(const Entry &entry, const std::vector<int64_t> &shape,
                  const StatePart &part) const {
    std::vector<int64_t> swapped(part.shape.rbegin(), part.shape.rend());
    const std::vector<int64_t> &expected = isTransposed(part) ? swapped : part.shape;
    // PyTorch gives every Linear's matrix this name.
    bool mayBeSwapped = !options.tensorsOnly && !file.isOurs() && part.shape.size() == 2 &&
                        shape == swapped && ("." + entry.name).ends_with(".weight") &&
                        part.shape != std::vector<int64_t>{1, 1};
    if (mayBeSwapped && swapped == part.shape)
      return fail(ErrorCode::Data,
                  "cannot tell whether this square matrix is transposed, as PyTorch stores a "
                  "Linear's; use Checkpoint.loadPyTorch, or loadTensors to take it as it is");
    // Other programs often store a scalar as one element.
    bool isOneElement = part.scalar && shape == std::vector<int64_t>{1};
    return shape == expected || isOneElement ||
           fail(
               ErrorCode::Data,
               "expected shape " + toString(expected) + ", found " + toString(shape) +
                   (mayBeSwapped ? "; for a Linear from PyTorch, use Checkpoint.loadPyTorch" : ""));
  }

  /// The entry's elements in the part's type and order.
  std::optional<Bytes> read(const Entry &entry, const StatePart &part) const {
    std::optional<Bytes> stored;
    if (!entry.member && !checkShape(entry, entry.shape, part))
      return std::nullopt;
    std::optional<StoredArray> array = file.read(entry, stored);
    if (!array || (entry.member && !checkShape(entry, array->shape, part)))
      return std::nullopt;
    if (isFloat(array->type) != isFloat(part.type) && part.tensor)
      return refuse("expected " + std::string(rt::nameOf(part.type)) + ", found " +
                    std::string(data::nameOf(array->type)));
    std::optional<Bytes> elements;
    if (array->type == storedAs(part.type) && part.type != DType::Bool && !entry.member)
      elements = std::move(stored);
    else if (elements = Bytes::allocate(part.bytes());
             !elements || !convertElements(*array, part.type, elements->data()))
      return std::nullopt;
    if (elements && isTransposed(part) != array->columnMajor)
      elements = transpose(*elements, part);
    if (elements && !part.canHold(elements->view()))
      return refuse(
          "expected values that repeat as this broadcast view does, found differing ones");
    return elements;
  }

  bool failShared(const std::string &name, const std::string &other) const {
    fail(ErrorCode::Data, "the object shares this with " + other +
                              ", but the file has different values for the two");
    return file.failAt(name);
  }

  bool stage(const StatePart &part) {
    // A file may hold a shared tensor under any of its paths, or under several.
    std::string name = nameOf(part).value_or(part.path);
    std::vector<const Entry *> candidates;
    if (name == part.path)
      candidates = byFirstPath[part.path];
    const Entry *entry = file.find(name);
    if (!entry && !candidates.empty())
      entry = candidates.front();
    // Other programs keep a layer's settings in their code.
    if (!entry)
      return (!part.tensor && options.tensorsOnly) || (part.isSetting && !file.isOurs()) ||
             failMissing(part);
    used.insert(entry);
    bool writesNow = options.blanks && !isView(part);
    if (writesNow && part.tensor && !part.tensor->onHost(Access::Write))
      return false;
    if (writesNow && candidates.size() <= 1 && liesAsStored(*entry, part)) {
      bool isRead =
          entry->file->readInto(part.tensor->data, entry->dataStart + entry->begin, part.bytes());
      part.tensor->finishWrite();
      return isRead || file.failAt(name);
    }
    std::optional<Bytes> elements = read(*entry, part);
    if (!elements)
      return file.failAt(name);
    for (const Entry *other : candidates) {
      if (other == entry)
        continue;
      std::optional<Bytes> copy = read(*other, part);
      if (!copy)
        return file.failAt(other->name);
      if (copy->view() != elements->view())
        return failShared(other->name, quote(entry->name));
      used.insert(other);
    }
    if (writesNow)
      part.write(elements->data());
    else
      staged.push_back({&part, std::move(*elements)});
    return true;
  }

  bool liesAsStored(const Entry &entry, const StatePart &part) const {
    return part.tensor && part.tensor->layout.isRowMajor() && part.type != DType::Bool &&
           entry.dtype == safetensors::dtypeOf(storedAs(part.type)) && entry.shape == part.shape &&
           !isTransposed(part);
  }

  /// A name that is left over must not lie past the end of one of the object's arrays.
  bool checkLength(const std::string &name) const {
    std::string path;
    for (auto piece : std::views::split(name, '.')) {
      std::string step(piece.begin(), piece.end());
      int64_t index = -1;
      const char *end = step.data() + step.size();
      bool isIndex = std::from_chars(step.data(), end, index).ptr == end;
      auto array = state.arrayLengths.find(path);
      if (isIndex && array != state.arrayLengths.end() && index >= array->second) {
        fail(ErrorCode::Data,
             "this lies past the end of an array of length " + std::to_string(array->second));
        return file.failAt(name);
      }
      path += (path.empty() ? "" : ".") + step;
    }
    return true;
  }

  /// Views of one storage may overlap, and the file may not agree with itself there. That shows
  /// once they are written, so these go first, and are put back if it does not.
  bool writeViews(const std::vector<const Staged *> &views) const {
    std::vector<Staged> before;
    for (const Staged *view : views) {
      std::optional<Bytes> copy = Bytes::allocate(view->part->bytes());
      if (!copy)
        return false;
      const Tensor &tensor = *view->part->tensor;
      copyElements(tensor.dtype(), copy->data(), Layout::rowMajor(view->part->shape), tensor.data,
                   tensor.layout);
      before.push_back({view->part, std::move(*copy)});
    }
    for (const Staged *view : views)
      view->part->write(view->elements.data());
    for (const Staged *view : views) {
      std::optional<Bytes> scratch;
      std::optional<std::string_view> now = view->part->read(scratch);
      if (now == view->elements.view())
        continue;
      for (const auto &[part, elements] : before)
        part->write(elements.data());
      return now && failShared(view->part->path, "a later view of the same memory");
    }
    return true;
  }

  bool writeAll() const {
    std::vector<const Staged *> views, others;
    for (const Staged &item : staged) {
      if (item.part->tensor && !item.part->tensor->onHost(Access::Write))
        return false;
      (isView(*item.part) ? views : others).push_back(&item);
    }
    if (!writeViews(views))
      return false;
    for (const Staged *item : others)
      item->part->write(item->elements.data());
    return true;
  }

  const CheckpointFile &file;
  const State &state;
  const LoadOptions &options;
  std::unordered_map<std::string, std::vector<const Entry *>> byFirstPath;
  std::unordered_map<const Storage *, int64_t> uses;
  std::set<const Entry *> used;
  std::vector<Staged> staged;
};

} // namespace

bool saveCheckpoint(const std::string &path, Object &root) {
  std::optional<State> state = stateOf(root, "");
  if (!state)
    return false;
  const std::vector<StatePart> &parts = state->parts;
  // Wider elements come first, so that every tensor is aligned for readers that map the file.
  std::vector<size_t> order(parts.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [&](size_t i) { return std::pair(-byteSize(parts[i].type), i); });

  safetensors::Header header{std::vector<safetensors::Entry>(parts.size()),
                             {{checkpointVersionKey, checkpointVersion}}};
  for (const auto &[alias, first] : state->aliases)
    header.metadata[std::string(checkpointAliasPrefix) + alias] = first;
  int64_t end = 0;
  for (size_t i : order) {
    int64_t begin = end;
    if (__builtin_add_overflow(begin, parts[i].bytes(), &end))
      return fail(ErrorCode::Data, "these tensors are too large for a file");
    header.entries[i] = {parts[i].path, safetensors::dtypeOf(storedAs(parts[i].type)),
                         parts[i].shape, begin, end};
  }
  std::optional<std::string> text = safetensors::printHeader(header);
  AtomicFile file;
  if (!text || !file.open(path) || !file.write(*text))
    return false;
  for (size_t i : order) {
    std::optional<Bytes> scratch;
    if (auto elements = parts[i].read(scratch); !elements || !file.write(*elements))
      return false;
  }
  return file.commit();
}

std::optional<std::vector<std::string>> loadCheckpoint(const std::string &path, Object &root,
                                                       const LoadOptions &options) {
  std::optional<State> state = stateOf(root, options.part);
  CheckpointFile file;
  if (!state || !file.open(path))
    return std::nullopt;
  if (!options.names.empty() && options.names.size() != state->parts.size())
    return refuse("the object changed while its names were being mapped");
  for (size_t i = 0; i < options.swaps.size(); ++i)
    if (const StatePart &part = state->parts[i]; options.swaps[i] && part.shape.size() != 2) {
      fail(ErrorCode::Shape, "only a matrix loads transposed, but " + quote(part.path) +
                                 " has shape " + toString(part.shape));
      return std::nullopt;
    }
  Migration migration = findMigration(file, *state);
  if (!migration.numbers.empty())
    state = stateOf(root, options.part, migration.numbers);
  return state ? Loader(file, *state, options, std::move(migration.passedOver)).load()
               : std::nullopt;
}

std::optional<std::vector<std::string>> checkpointPaths(Object &root) {
  std::optional<State> state = stateOf(root, "");
  if (!state)
    return std::nullopt;
  std::vector<std::string> paths;
  for (StatePart &part : state->parts)
    paths.push_back(std::move(part.path));
  return paths;
}

std::optional<std::vector<std::string>> checkpointNames(const std::string &path) {
  CheckpointFile file;
  if (!file.open(path))
    return std::nullopt;
  std::vector<std::string> names;
  for (const Entry &entry : file.entries())
    names.push_back(entry.name);
  return names;
}

Tensor *readCheckpointTensor(const std::string &path, const std::string &name, DType type) {
  CheckpointFile file;
  if (!file.open(path))
    return nullptr;
  const Entry *entry = file.find(name);
  std::optional<Bytes> bytes;
  std::optional<StoredArray> array = entry ? file.read(*entry, bytes) : std::nullopt;
  Tensor *tensor = array ? toTensor(*array, type) : nullptr;
  if (!tensor)
    entry ? file.failAt(name) : file.failMissing("tensor", name);
  return tensor;
}

} // namespace oblea::rt::data
