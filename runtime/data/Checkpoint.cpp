#include "runtime/data/Checkpoint.h"

#include "runtime/Error.h"
#include "runtime/data/AtomicFile.h"
#include "runtime/data/Files.h"
#include "runtime/data/Messages.h"
#include "runtime/data/Safetensors.h"
#include "runtime/data/State.h"

#include <numeric>
#include <unordered_map>

namespace oblea::rt::data {
namespace {

using safetensors::Entry;

// Keys of the metadata. Every release must go on reading every earlier version.
constexpr const char *versionKey = "oblea.version";
constexpr const char *version = "1";
constexpr std::string_view aliasPrefix = "oblea.alias.";

/// Reads the header at once, and each tensor when it is asked for.
class CheckpointFile {
public:
  bool open(const std::string &name) {
    path = name;
    return file.open(path, path, InputFile::RefusePipes) && (readHeader() || failIn(path));
  }

  const std::vector<Entry> &entries() const { return header.entries; }

  /// Under this name, or under the one that it shared its value with when it was saved.
  const Entry *find(const std::string &name) const {
    auto found = byName.find(name);
    if (found == byName.end())
      found = byName.find(firstPath(name, aliases));
    return found == byName.end() ? nullptr : found->second;
  }

  /// The result borrows from `bytes`.
  std::optional<StoredArray> read(const Entry &entry, std::optional<Bytes> &bytes) {
    std::optional<StoredType> type = safetensors::checkReadable(entry);
    bytes = type ? file.read(dataStart + entry.begin, entry.end - entry.begin) : std::nullopt;
    return bytes ? std::optional(StoredArray{*type, entry.shape, bytes->view()}) : std::nullopt;
  }

  bool failAt(const std::string &name) const { return failIn(name) || failIn(path); }

  /// For a name that the file has only under a longer path.
  std::string adviceOnPart(const std::string &name) const {
    for (const Entry &entry : entries())
      if (entry.name.ends_with("." + name))
        return "; to load the part " +
               quote(entry.name.substr(0, entry.name.size() - name.size() - 1)) +
               ", give that as the third argument";
    return "";
  }

  bool failMissing(const std::string &name, const std::string &advice = "") const {
    constexpr size_t mostShown = 8;
    std::string found;
    for (size_t i = 0; i < std::min(entries().size(), mostShown); ++i)
      found += (i ? ", " : "") + quote(entries()[i].name);
    if (entries().size() > mostShown)
      found += " and " + std::to_string(entries().size() - mostShown) + " more";
    fail(ErrorCode::Data, "expected a tensor named " + quote(name) + ", found " +
                              (found.empty() ? "none at all" : "only " + found) + advice);
    return failIn(path);
  }

private:
  bool readHeader() {
    int64_t size = *file.size();
    auto prefix = file.read(0, std::min(size, safetensors::prefixSize));
    auto length = prefix ? safetensors::parseHeaderSize(prefix->view(), size) : std::nullopt;
    auto json = length ? file.read(safetensors::prefixSize, *length) : std::nullopt;
    if (!json)
      return false;
    dataStart = safetensors::prefixSize + *length;
    auto parsed = safetensors::parseHeader(json->view(), size - dataStart);
    if (!parsed)
      return false;
    header = std::move(*parsed);
    for (const Entry &entry : header.entries)
      byName[entry.name] = &entry;
    for (const auto &[key, value] : header.metadata) {
      if (key == versionKey && value != version)
        return fail(ErrorCode::Data, std::string("expected checkpoint version ") + version +
                                         ", found " + quote(value) + "; it needs a newer Oblea");
      if (key.starts_with(aliasPrefix))
        aliases[key.substr(aliasPrefix.size())] = value;
    }
    return true;
  }

  std::string path;
  InputFile file;
  int64_t dataStart = 0;
  safetensors::Header header;
  std::unordered_map<std::string_view, const Entry *> byName;
  Aliases aliases;
};

std::optional<State> stateOf(Object &root, const std::string &rootPath) {
  if (root.type->kind == TypeInfo::String || root.type->kind == TypeInfo::Function)
    return refuse("expected an object, an array or a tensor, found a " +
                  std::string(root.type->kind == TypeInfo::String ? "string" : "function"));
  return collectState(root, rootPath, safetensors::largestHeader);
}

/// The entry's elements in the part's type, ready to be written.
std::optional<Bytes> stage(CheckpointFile &file, const Entry &entry, const StatePart &part) {
  // Other programs often store a scalar as one element.
  bool isOneElement = part.scalar && entry.shape == std::vector<int64_t>{1};
  if (entry.shape != part.shape && !isOneElement)
    return refuse("expected shape " + toString(part.shape) + ", found " + toString(entry.shape));
  std::optional<Bytes> stored;
  std::optional<StoredArray> array = file.read(entry, stored);
  if (!array)
    return std::nullopt;
  if (isFloat(array->type) != isFloat(part.type) && part.tensor)
    return refuse("expected " + std::string(nameOf(part.type)) + ", found " +
                  std::string(nameOf(array->type)));
  std::optional<Bytes> elements;
  if (array->type == storedAs(part.type) && part.type != DType::Bool)
    elements = std::move(stored);
  else if (elements = Bytes::allocate(part.bytes());
           !elements || !convertElements(*array, part.type, elements->data()))
    return std::nullopt;
  if (!part.canHold(elements->view()))
    return refuse("expected values that repeat as this broadcast view does, found differing ones");
  return elements;
}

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

  safetensors::Header header{std::vector<Entry>(parts.size()), {{versionKey, version}}};
  for (const auto &[alias, first] : state->aliases)
    header.metadata[std::string(aliasPrefix) + alias] = first;
  int64_t end = 0;
  for (size_t i : order) {
    int64_t begin = end;
    if (__builtin_add_overflow(begin, parts[i].bytes(), &end))
      return fail(ErrorCode::Data, "these tensors are too large for a file");
    header.entries[i] = {parts[i].path, std::string(safetensors::dtypeOf(storedAs(parts[i].type))),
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
                                                       const std::string &partPath) {
  std::optional<State> state = stateOf(root, partPath);
  CheckpointFile file;
  if (!state || !file.open(path))
    return std::nullopt;
  // A file may hold a shared tensor under any of its paths, or under several.
  std::unordered_map<std::string, std::vector<const Entry *>> byFirstPath;
  for (const Entry &entry : file.entries())
    byFirstPath[firstPath(entry.name, state->aliases)].push_back(&entry);

  std::vector<std::pair<const StatePart *, Bytes>> staged;
  std::vector<bool> used(file.entries().size());
  for (const StatePart &part : state->parts) {
    const std::vector<const Entry *> &candidates = byFirstPath[part.path];
    const Entry *entry = file.find(part.path);
    if (!entry && !candidates.empty())
      entry = candidates.front();
    // Files of other programs hold no scalars.
    if (!entry && !part.tensor)
      continue;
    std::optional<Bytes> elements = entry ? stage(file, *entry, part) : std::nullopt;
    if (!elements) {
      entry ? file.failAt(part.path)
            : file.failMissing(part.path, partPath.empty() ? file.adviceOnPart(part.path) : "");
      return std::nullopt;
    }
    used[entry - file.entries().data()] = true;
    for (const Entry *other : candidates) {
      std::optional<Bytes> copy = other == entry ? std::nullopt : stage(file, *other, part);
      if (copy && copy->view() == elements->view())
        used[other - file.entries().data()] = true;
      else if (other != entry && !copy && pendingError().code != ErrorCode::Data)
        return std::nullopt;
    }
    staged.emplace_back(&part, std::move(*elements));
  }

  std::vector<std::string> unused;
  for (size_t i = 0; i < used.size(); ++i)
    if (!used[i])
      unused.push_back(file.entries()[i].name);
  for (const auto &[part, elements] : staged)
    if (part->tensor && !part->tensor->onHost(Access::Write))
      return std::nullopt;
  for (const auto &[part, elements] : staged)
    part->write(elements.data());
  return unused;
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
    entry ? file.failAt(name) : file.failMissing(name);
  return tensor;
}

} // namespace oblea::rt::data
