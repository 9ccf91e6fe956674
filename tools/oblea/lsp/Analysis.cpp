#include "tools/oblea/lsp/Analysis.h"

#include "frontend/Diagnostics.h"
#include "llvm/Support/Path.h"

#include <set>

namespace oblea::driver::lsp {

/// A file of `package a.b;` lies in `a/b` under the folder of the program that imports it.
static std::string programFolderOf(StringRef path, const ast::Node &root) {
  StringRef folder = llvm::sys::path::parent_path(path);
  if (!root.empty() && root[0].is(ast::Kind::Package))
    for (size_t depth = StringRef(root[0].text).count('.') + 1; depth > 0; --depth)
      folder = llvm::sys::path::parent_path(folder);
  return folder.str();
}

Analysis::Analysis(const std::string &path, std::string text,
                   std::vector<std::string> searchFolders, const UnsavedText &unsaved) {
  if (Sources decoded; decoded.addText(path, text, found))
    mended = ast::parseAndMend(path, decoded.textOf(path));
  llvm::append_range(found, mended.errors);
  if (Diagnostics none; !mended.tree)
    mended.tree = ast::parse(path, "", none);
  searchFolders.insert(searchFolders.begin(), programFolderOf(path, root()));
  engine = std::make_unique<Engine>(
      EngineOptions{.dumps = nullptr, .searchFolders = std::move(searchFolders)});
  Diagnostics reported;
  engine->sources().addText(path, std::move(text), reported);
  engine->sources().unsavedText = [this, unsaved](const std::string &imported) {
    return unsaved(read.emplace_back(imported));
  };
  engine->frontend().loadForEditor(root());
  engine->finishChecking();
  addSoundErrors();
  sortErrors(found);
}

size_t Analysis::wordsBefore(Place place) const {
  ArrayRef<ast::Word> written = words().drop_back(!words().empty());
  return llvm::partition_point(written,
                               [&](const ast::Word &word) { return startOf(word) < place; }) -
         written.begin();
}

std::pair<Place, Place> Analysis::extentOf(const ast::Node &declaration) const {
  size_t first = wordsBefore({declaration.range.line, declaration.range.column});
  size_t last = first;
  auto isOneOf = [&](size_t word, StringRef marks) {
    return words()[word].text.size() == 1 && marks.contains(words()[word].text);
  };
  while (first > 0 && !isOneOf(first - 1, ";{}"))
    --first;
  for (int depth = 0; last + 2 < words().size(); ++last) {
    depth += isOneOf(last, "{") - isOneOf(last, "}");
    if (depth <= 0 && isOneOf(last, ";}"))
      break;
  }
  return {startOf(words()[first]), endOf(words()[last])};
}

void Analysis::addSoundErrors() {
  std::set<std::string> lostNames;
  std::set<Place> gaps;
  for (const ast::Word &word : mended.leftOut) {
    lostNames.insert(word.text);
    gaps.insert(startOf(word));
  }
  std::set<uint32_t> doubtedLines;
  for (const Diagnostic &error : mended.errors) {
    gaps.emplace(error.site.line, error.site.column);
    doubtedLines.insert(error.site.line);
  }
  auto doubtIfMended = [&](const ast::Node &method) {
    if (gaps.empty() || !method.is(ast::Kind::Method))
      return;
    auto [begin, end] = extentOf(method);
    if (auto gap = gaps.lower_bound(begin); gap != gaps.end() && *gap <= end)
      for (uint32_t line = begin.first; line <= end.first; ++line)
        doubtedLines.insert(line);
  };
  for (const ast::Node &item : root()) {
    doubtIfMended(item);
    if (item.is(ast::Kind::Class))
      llvm::for_each(item.members(), doubtIfMended);
  }
  for (const Diagnostic &error : engine->errors()) {
    size_t last = wordsBefore({error.site.endLine, error.site.endColumn});
    bool missesName =
        error.code == rt::ErrorCode::Name && last > 0 &&
        (lostNames.contains(words()[last - 1].text) ||
         lostNames.contains(words()[wordsBefore({error.site.line, error.site.column})].text));
    if (error.site.file != root().file || !(missesName || doubtedLines.contains(error.site.line)))
      found.push_back(error);
  }
}

const Survey &Analysis::survey() {
  return surveyed ? *surveyed : surveyed.emplace(engine->frontend().survey(root()));
}

} // namespace oblea::driver::lsp
