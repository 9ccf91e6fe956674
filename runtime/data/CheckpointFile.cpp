#include "runtime/data/CheckpointFile.h"

#include "runtime/data/Messages.h"
#include "runtime/data/Npy.h"
#include "runtime/system/Error.h"

#include <filesystem>
#include <nlohmann/json.hpp>

namespace oblea::rt::data {
namespace {

namespace fs = std::filesystem;

/// A safetensors file starts with a length, whose high bytes are zero. JSON has no zero byte.
bool isJsonObject(std::string_view prefix) {
  return prefix.find('{') != std::string_view::npos && prefix.find('\0') == std::string_view::npos;
}

/// Only the name is judged. Links are followed, since a download cache's shards are links.
bool staysInFolder(const fs::path &shard) {
  return !shard.empty() && shard.is_relative() && std::ranges::count(shard, fs::path("..")) == 0;
}

} // namespace

bool CheckpointFile::open(const std::string &name) {
  path = name;
  InputFile &file = files.emplace_back();
  return file.open(path, path, InputFile::RefusePipes) &&
         ((readContents(file) && applyMetadata()) || failIn(path));
}

bool CheckpointFile::readContents(InputFile &file) {
  int64_t size = file.size().value_or(0);
  std::optional<Bytes> prefix = file.read(0, std::min(size, safetensors::prefixSize));
  if (!prefix)
    return false;
  if (isZip(prefix->view())) {
    if (!archive.open(path, size))
      return false;
    for (const NpzFile::Member &member : archive.members())
      stored.push_back({{.name = member.name}, nullptr, 0, &member});
    return true;
  }
  if (isJsonObject(prefix->view()) && size <= safetensors::largestHeader) {
    std::optional<Bytes> json = file.readAll();
    return json && readIndex(json->view());
  }
  std::optional<std::vector<Entry>> entries = readHeader(file);
  if (entries)
    stored = std::move(*entries);
  return entries.has_value();
}

std::optional<std::vector<CheckpointFile::Entry>> CheckpointFile::readHeader(InputFile &file) {
  int64_t size = file.size().value_or(0);
  auto prefix = file.read(0, std::min(size, safetensors::prefixSize));
  auto length = prefix ? safetensors::parseHeaderSize(prefix->view(), size) : std::nullopt;
  auto json = length ? file.read(safetensors::prefixSize, *length) : std::nullopt;
  if (!length || !json)
    return std::nullopt;
  int64_t dataStart = safetensors::prefixSize + *length;
  auto header = safetensors::parseHeader(json->view(), size - dataStart);
  if (!header)
    return std::nullopt;
  metadata.merge(header->metadata);
  std::vector<Entry> entries;
  for (safetensors::Entry &entry : header->entries)
    entries.push_back({std::move(entry), &file, dataStart});
  return entries;
}

bool CheckpointFile::readIndex(std::string_view json) {
  auto index = nlohmann::json::parse(json, nullptr, /*allow_exceptions=*/false);
  if (index.is_discarded())
    return fail(ErrorCode::Data, "expected a safetensors file or its index, found invalid JSON");
  if (!index.is_object() || !index["weight_map"].is_object())
    return fail(ErrorCode::Data, "expected an index of shards, found JSON without a 'weight_map'");
  if (index["metadata"].is_object())
    for (const auto &[key, value] : index["metadata"].items())
      if (value.is_string())
        metadata[key] = value;

  std::map<std::string, std::map<std::string, Entry>> shards;
  for (const auto &[name, value] : index["weight_map"].items()) {
    std::string shard = value.is_string() ? value.get<std::string>() : "";
    if (!staysInFolder(shard))
      return fail(ErrorCode::Data, "expected the shard of " + quote(name) +
                                       " to be a file in the index's folder, found " +
                                       (value.is_string() ? quote(shard) : value.type_name()));
    auto [place, isNew] = shards.try_emplace(shard);
    if (isNew) {
      InputFile &file = files.emplace_back();
      if (!file.open(fs::path(path).parent_path() / shard, shard, InputFile::RefusePipes))
        return false;
      std::optional<std::vector<Entry>> entries = readHeader(file);
      if (!entries)
        return failIn(shard);
      for (const Entry &entry : *entries)
        place->second[entry.name] = entry;
    }
    auto entry = place->second.find(name);
    if (entry == place->second.end())
      return fail(ErrorCode::Data, "the index puts " + quote(name) + " in " + quote(shard) +
                                       ", which does not have it");
    stored.push_back(entry->second);
  }
  return true;
}

bool CheckpointFile::applyMetadata() {
  for (const Entry &entry : stored)
    byName[entry.name] = &entry;
  if (auto version = metadata.find(checkpointVersionKey); version != metadata.end()) {
    hasVersion = true;
    if (version->second != checkpointVersion)
      return fail(ErrorCode::Data, std::string("expected checkpoint version ") + checkpointVersion +
                                       ", found " + quote(version->second) +
                                       "; it needs a newer Oblea");
  }
  for (const auto &[key, value] : metadata) {
    if (key.starts_with(checkpointAliasPrefix))
      aliases[key.substr(checkpointAliasPrefix.size())] = value;
    // PyTorch stores one of several tied tensors, and maps the names of the others to its name.
    else if (auto kept = byName.find(value); !hasVersion && kept != byName.end())
      byName.try_emplace(key, kept->second);
  }
  return true;
}

const CheckpointFile::Entry *CheckpointFile::find(const std::string &name) const {
  auto found = byName.find(name);
  if (found == byName.end())
    found = byName.find(firstPath(name, aliases));
  return found == byName.end() ? nullptr : found->second;
}

std::optional<StoredArray> CheckpointFile::read(const Entry &entry,
                                                std::optional<Bytes> &bytes) const {
  if (entry.member) {
    bytes = archive.read(*entry.member);
    return bytes ? parseNpy(bytes->view()) : std::nullopt;
  }
  std::optional<StoredType> type = safetensors::checkReadable(entry);
  if (!type)
    return std::nullopt;
  bytes = entry.file->read(entry.dataStart + entry.begin, entry.end - entry.begin);
  return bytes ? std::optional(StoredArray{*type, entry.shape, bytes->view()}) : std::nullopt;
}

bool CheckpointFile::failAt(const std::string &name) const { return failIn(name) || failIn(path); }

bool CheckpointFile::failMissing(const std::string &kind, const std::string &name,
                                 const std::string &advice) const {
  constexpr size_t mostShown = 8;
  std::string found;
  for (size_t i = 0; i < std::min(stored.size(), mostShown); ++i)
    found += (i ? ", " : "") + quote(stored[i].name);
  if (stored.size() > mostShown)
    found += " and " + std::to_string(stored.size() - mostShown) + " more";
  fail(ErrorCode::Data, "expected a " + kind + " named " + quote(name) + ", found " +
                            (found.empty() ? "none at all" : "only " + found) + advice);
  return failIn(path);
}

} // namespace oblea::rt::data
