#include "tools/oblea/lsp/Workspace.h"

#include "runtime/data/AtomicFile.h"
#include "runtime/system/CacheFolder.h"
#include "runtime/system/Decode.h"
#include "stdlib/Library.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"

namespace oblea::driver::lsp {
namespace {

std::string libraryFolder() {
  std::string cache = rt::cacheFolder();
  return cache.empty() ? cache : cache + "/library/";
}

/// Empty if it cannot be written.
std::string copyFromLibrary(const std::string &name) {
  for (const ast::LibraryFile &file : libraryFiles()) {
    if (file.root->file != name || libraryFolder().empty())
      continue;
    std::string path = libraryFolder() + std::string(file.path) + ".oblea";
    llvm::ErrorOr<std::string> present = readText(path, largestSource);
    if ((present && *present == file.text) ||
        (!llvm::sys::fs::create_directories(llvm::sys::path::parent_path(path)) &&
         rt::data::writeFile(path, file.text)))
      return path;
  }
  return "";
}

bool isSameFile(const std::string &left, const std::string &right) {
  return left == right || llvm::sys::fs::equivalent(left, right);
}

} // namespace

bool Workspace::isCopyOfLibrary(StringRef path) {
  return !libraryFolder().empty() && path.starts_with(libraryFolder());
}

void Workspace::update(const std::string &uri, std::string text, int64_t version) {
  auto file = llvm::expectedToOptional(protocol::URIForFile::fromURI(uri));
  std::string path = file ? file->file().str() : uri;
  documents.insert_or_assign(uri, Document{path, Text(std::move(text), encoding), version});
  stale.insert(uri);
  outdateImporters(path);
}

void Workspace::close(const std::string &uri) {
  if (auto closed = documents.extract(uri)) {
    stale.insert(uri);
    outdateImporters(closed.mapped().path);
  }
}

void Workspace::outdateImporters(const std::string &path) {
  for (auto &[uri, document] : documents)
    if (document.analysis && llvm::any_of(document.analysis->imports(), [&](const auto &imported) {
          return isSameFile(imported, path);
        })) {
      document.analysis.reset();
      stale.insert(uri);
    }
}

void Workspace::outdateAll() {
  for (auto &[uri, document] : documents) {
    document.analysis.reset();
    stale.insert(uri);
  }
}

Document *Workspace::find(const std::string &uri) {
  auto found = documents.find(uri);
  return found == documents.end() ? nullptr : &found->second;
}

Workspace::Documents::iterator Workspace::findByPath(const std::string &path) {
  return llvm::find_if(documents,
                       [&](const auto &entry) { return isSameFile(entry.second.path, path); });
}

Analysis::UnsavedText Workspace::unsavedText() {
  return [this](const std::string &path) {
    auto found = findByPath(path);
    return found == documents.end() ? std::nullopt : std::optional(found->second.text.bytes());
  };
}

Analysis &Workspace::analysisOf(Document &document) {
  if (!document.analysis)
    document.analysis = std::make_unique<Analysis>(document.path, document.text.bytes(),
                                                   searchFolders, unsavedText());
  return *document.analysis;
}

Analysis Workspace::analyzeWith(const Document &document, size_t offset, StringRef insertion) {
  return {document.path, std::string(document.text.bytes()).insert(offset, insertion),
          searchFolders, unsavedText()};
}

llvm::json::Value Workspace::locate(const rt::Site &site) {
  if (site.line == 0)
    return nullptr;
  if (auto open = findByPath(site.file); open != documents.end())
    return llvm::json::Object{{"uri", open->first}, {"range", open->second.text.rangeOf(site)}};
  llvm::SmallString<128> path(rt::isLibraryFile(site.file) ? copyFromLibrary(site.file)
                                                           : site.file);
  llvm::ErrorOr<std::string> text = readText(std::string(path), largestSource);
  if (!text || llvm::sys::fs::make_absolute(path))
    return nullptr;
  auto uri = llvm::expectedToOptional(protocol::URIForFile::fromFile(path));
  if (!uri)
    return nullptr;
  return llvm::json::Object{{"uri", uri->uri().str()},
                            {"range", Text(rt::decodeText(*text).text, encoding).rangeOf(site)}};
}

} // namespace oblea::driver::lsp
