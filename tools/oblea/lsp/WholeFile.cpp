// The answers about a document as a whole.
#include "frontend/Diagnostics.h"
#include "frontend/Headings.h"
#include "frontend/syntax/Format.h"
#include "tools/oblea/lsp/Answers.h"

namespace oblea::driver::lsp {
namespace {

using ast::Kind;

/// Where to show an error that lies in another file: at this one's part in it, or at an import.
rt::Site ownSiteOf(const Diagnostic &error, const Analysis &analysis) {
  const ast::Node &root = analysis.root();
  for (const Note &note : error.notes)
    if (note.site.file == root.file)
      return note.site;
  rt::Site site;
  StringRef path = StringRef(error.site.file).rsplit('.').first;
  for (const ast::Node &item : root) {
    std::string folders(item.text);
    std::ranges::replace(folders, '.', '/');
    if (item.is(Kind::Import) && (site.line == 0 || path.ends_with(folders)))
      site = item.site();
  }
  return site;
}

void addSymbols(const Question &question, const ast::Node &list, bool areMembers,
                std::vector<protocol::DocumentSymbol> &found) {
  using protocol::SymbolKind;
  const Text &text = question.document.text;
  for (const ast::Node &node : list) {
    if (node.is(Kind::List))
      addSymbols(question, node, areMembers, found);
    if (node.is(Kind::Unpack))
      ast::forEachName(node[0], [&](const ast::Node &name) {
        found.emplace_back(name.text, SymbolKind::Variable, text.rangeOf(name.site()),
                           text.rangeOf(name.site()));
      });
    SymbolKind kind = node.is(Kind::Class) && node.has(ast::Interface) ? SymbolKind::Interface
                      : node.is(Kind::Class)                           ? SymbolKind::Class
                      : node.is(Kind::Field)                           ? SymbolKind::Field
                      : node.is(Kind::Local)                           ? SymbolKind::Variable
                      : !node.is(Kind::Method)                         ? SymbolKind::Null
                      : node.has(ast::Constructor)                     ? SymbolKind::Constructor
                      : areMembers                                     ? SymbolKind::Method
                                                                       : SymbolKind::Function;
    if (kind == SymbolKind::Null)
      continue;
    auto [begin, end] = question.workspace.analysisOf(question.document).extentOf(node);
    protocol::Range name = text.rangeOf(node.site());
    protocol::Range whole = text.rangeOf(begin, end);
    protocol::DocumentSymbol &symbol =
        found.emplace_back(node.text, kind, whole.contains(name) ? whole : name, name);
    if (node.is(Kind::Class))
      addSymbols(question, node.members(), true, symbol.children);
    else if (!node.is(Kind::Local))
      symbol.detail = headingOf(node, symbol.name);
  }
}

} // namespace

Json diagnostics(const Question &question) {
  llvm::json::Array all;
  if (Workspace::isCopyOfLibrary(question.document.path))
    return all;
  const Analysis &analysis = question.workspace.analysisOf(question.document);
  for (const Diagnostic &error : analysis.errors()) {
    bool isOwn = error.site.file == question.document.path;
    std::string message = (isOwn ? "" : "in " + error.site.file + ": ") + error.message;
    llvm::json::Array related;
    auto relate = [&](const std::string &text, const rt::Site &site) {
      Json location = question.workspace.locate(site);
      if (location.getAsNull())
        message += "\n" + text;
      else
        related.push_back(
            llvm::json::Object{{"location", std::move(location)}, {"message", jsonText(text)}});
    };
    if (!isOwn && error.site.line)
      relate(error.message, error.site);
    for (const Note &note : error.notes)
      relate(note.message, note.site);
    all.push_back(llvm::json::Object{
        {"range", question.document.text.rangeOf(isOwn ? error.site : ownSiteOf(error, analysis))},
        {"severity", static_cast<int>(protocol::DiagnosticSeverity::Error)},
        {"code", codeText(error.code)},
        {"source", "oblea"},
        {"message", jsonText(message)},
        {"relatedInformation", std::move(related)}});
  }
  return all;
}

Json symbols(const Question &question) {
  std::vector<protocol::DocumentSymbol> found;
  addSymbols(question, question.workspace.analysisOf(question.document).root(), false, found);
  return found;
}

Json formatting(const Question &question) {
  const auto &[path, text, version, analysis] = question.document;
  Sources sources;
  Diagnostics errors;
  std::optional<std::string> formatted = sources.addText(path, text.bytes(), errors)
                                             ? ast::format(path, sources.textOf(path), errors)
                                             : std::nullopt;
  if (!formatted)
    return nullptr;
  if (*formatted == text.bytes())
    return llvm::json::Array();
  return llvm::json::Array{protocol::TextEdit{{{0, 0}, text.whole().end}, *formatted}};
}

} // namespace oblea::driver::lsp
