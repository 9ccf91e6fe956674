// The tensors of a safetensors file, of the shards that an `index.json` lists, or of an `.npz`
// file. Headers are read at once, and each tensor when it is asked for. Everything fails through
// `rt::fail`.
#pragma once

#include "runtime/data/Files.h"
#include "runtime/data/Npz.h"
#include "runtime/data/Safetensors.h"
#include "runtime/data/State.h"

#include <deque>

namespace oblea::rt::data {

// Keys of the metadata. Every release must go on reading every earlier version.
constexpr const char *checkpointVersionKey = "oblea.version";
constexpr const char *checkpointVersion = "1";
constexpr std::string_view checkpointAliasPrefix = "oblea.alias.";

class CheckpointFile {
public:
  struct Entry : safetensors::Entry {
    InputFile *file = nullptr;
    /// Where `begin` and `end` count from.
    int64_t dataStart = 0;
    /// For an array of an `.npz` file, which has only a name until it is read.
    const NpzFile::Member *member = nullptr;
  };

  bool open(const std::string &name);

  /// Whether `Checkpoint.save` wrote it.
  bool isOurs() const { return hasVersion; }
  const std::vector<Entry> &entries() const { return stored; }
  /// The entries under their own names, and under those of the tensors that PyTorch tied to them.
  const std::map<std::string, const Entry *> &names() const { return byName; }
  /// Under this name, or under the one that it shared its value with when it was saved.
  const Entry *find(const std::string &name) const;

  /// The result borrows from `bytes`.
  std::optional<StoredArray> read(const Entry &entry, std::optional<Bytes> &bytes) const;

  /// Puts the file and this name before the pending error's message. Returns false.
  bool failAt(const std::string &name) const;
  /// `kind` is what was looked for, such as "tensor". Returns false.
  bool failMissing(const std::string &kind, const std::string &name,
                   const std::string &advice = "") const;

private:
  using Metadata = std::map<std::string, std::string>;

  bool readContents(InputFile &file);
  /// Adds the file's metadata to `metadata`.
  std::optional<std::vector<Entry>> readHeader(InputFile &file);
  bool readIndex(std::string_view json);
  bool applyMetadata();

  std::string path;
  std::deque<InputFile> files;
  NpzFile archive;
  std::vector<Entry> stored;
  Metadata metadata;
  bool hasVersion = false;
  std::map<std::string, const Entry *> byName;
  Aliases aliases;
};

} // namespace oblea::rt::data
