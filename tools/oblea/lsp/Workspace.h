// The documents that the client has open, and the way between their paths and their URIs.
#pragma once

#include "tools/oblea/lsp/Analysis.h"

#include <set>

namespace oblea::driver::lsp {

struct Document {
  /// For one that was never saved, its URI.
  std::string path;
  Text text;
  int64_t version = 0;
  /// Null until it is asked for.
  std::unique_ptr<Analysis> analysis;
};

class Workspace {
public:
  Encoding encoding = Encoding::Utf16;
  std::vector<std::string> searchFolders;
  /// The URIs of the documents whose diagnostics are out of date.
  std::set<std::string> stale;

  void update(const std::string &uri, std::string text, int64_t version);
  void close(const std::string &uri);
  /// After a change on disk, which any document may depend on.
  void outdateAll();
  /// Null if it is not open.
  Document *find(const std::string &uri);

  Analysis &analysisOf(Document &document);
  /// As if `insertion` were typed at this offset.
  Analysis analyzeWith(const Document &document, size_t offset, StringRef insertion);
  /// The protocol's `Location`, or null. A file of the library is first written to the cache.
  llvm::json::Value locate(const rt::Site &site);
  static bool isCopyOfLibrary(StringRef path);

private:
  using Documents = std::map<std::string, Document>;
  Documents::iterator findByPath(const std::string &path);
  void outdateImporters(const std::string &path);
  Analysis::UnsavedText unsavedText();

  Documents documents;
};

} // namespace oblea::driver::lsp
