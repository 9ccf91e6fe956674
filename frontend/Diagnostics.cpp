#include "frontend/Diagnostics.h"

#include "runtime/system/Passwords.h"
#include "llvm/ADT/StringMap.h"
#include "llvm/Support/ConvertUTF.h"
#include "llvm/Support/Format.h"
#include "llvm/Support/Unicode.h"

namespace oblea {
namespace {

using llvm::StringRef;

void writePosition(const rt::Site &site, llvm::raw_ostream &out) {
  out << site.file;
  if (site.line)
    out << ':' << site.line << ':' << site.column;
}

void renderExcerpt(StringRef line, const rt::Site &site, llvm::raw_ostream &out, bool colour) {
  constexpr unsigned context = 100;
  if (line.empty())
    return;
  unsigned first = site.column > context ? site.column - context / 2 : 1;
  std::string shown = first > 1 ? "..." : "";
  std::string marks(shown.size(), ' ');
  unsigned column = 1;
  for (; !line.empty() && column < site.column + context; ++column) {
    StringRef point = line.take_front(llvm::getNumBytesForUTF8(line.front()));
    line = line.drop_front(point.size());
    if (column < first)
      continue;
    // Control characters would be taken by the terminal rather than shown.
    int width = point == "\t" ? 4 : llvm::sys::unicode::columnWidthUTF8(point);
    shown += point == "\t" ? "    " : width < 0 ? "?" : point;
    bool marked = column >= site.column && (site.endLine > site.line || column < site.endColumn);
    if (marked || column <= site.column)
      marks.append(width < 0 ? 1 : width, column < site.column ? ' ' : '~');
  }
  size_t caret = marks.find('~');
  marks.replace(caret == std::string::npos ? marks.size() : caret, 1, "^");
  out << llvm::format("%5u", site.line) << " | " << shown << (line.empty() ? "" : "...")
      << "\n      | " << (colour ? "\033[1;32m" : "") << marks << (colour ? "\033[0m" : "") << '\n';
}

llvm::json::Object toJson(const std::string &message, const rt::Site &site) {
  llvm::json::Object object{{"message", jsonText(message)}};
  if (!site.file.empty())
    object["file"] = jsonText(site.file);
  if (site.line) {
    object["line"] = site.line;
    object["column"] = site.column;
    object["endLine"] = site.endLine;
    object["endColumn"] = site.endColumn;
  }
  return object;
}

} // namespace

std::string codeText(rt::ErrorCode code) { return "CAJETA_ERROR_" + std::string(rt::nameOf(code)); }

void render(const Diagnostic &diagnostic, const Sources &sources, llvm::raw_ostream &out,
            bool colour, Severity severity) {
  auto paint = [&](const char *escape) { return colour ? escape : ""; };
  out << paint("\033[1m");
  writePosition(diagnostic.site.file.empty() ? rt::Site{"oblea"} : diagnostic.site, out);
  out << ": " << paint("\033[31m") << (severity == Severity::Error ? "error[" : "warning[")
      << codeText(diagnostic.code) << "]" << paint("\033[39m") << ": " << diagnostic.message
      << paint("\033[0m") << '\n';
  renderExcerpt(rt::hidePasswords(sources.lineOf(diagnostic.site)), diagnostic.site, out, colour);
  for (const Note &note : diagnostic.notes) {
    out << "  " << paint("\033[36m") << "note" << paint("\033[0m") << ": " << note.message;
    if (note.site.line)
      writePosition(note.site, out << " at ");
    out << '\n';
  }
}

void sortErrors(Diagnostics &errors) {
  llvm::StringMap<size_t> files;
  for (const Diagnostic &error : errors)
    files.try_emplace(error.site.file, files.size());
  auto position = [&](const Diagnostic &error) {
    return std::tuple(files.lookup(error.site.file), error.site.line, error.site.column,
                      StringRef(error.message));
  };
  llvm::sort(errors,
             [&](const Diagnostic &a, const Diagnostic &b) { return position(a) < position(b); });
  auto same = [](const Diagnostic &a, const Diagnostic &b) {
    return a.site == b.site && a.message == b.message;
  };
  errors.erase(llvm::unique(errors, same), errors.end());
}

Diagnostic diagnose(const rt::Error &error) {
  Diagnostic diagnostic{error.code, error.message};
  const rt::Site *previous = nullptr;
  int64_t repeats = error.omittedFrames;
  for (const rt::Site &frame : error.trace) {
    if (rt::isLibraryFile(frame.file) || frame.line == 0)
      continue;
    if (!previous)
      diagnostic.site = frame;
    if (previous && frame == *previous)
      ++repeats;
    else
      diagnostic.note((previous ? "called from " : "in ") + frame.function, frame);
    previous = &frame;
  }
  if (repeats)
    diagnostic.note(std::to_string(repeats) + " more calls are not shown");
  else if (diagnostic.notes.size() == 1 && previous->function == scriptName)
    diagnostic.notes.clear();
  return diagnostic;
}

llvm::json::Value jsonText(StringRef text) {
  return llvm::json::isUTF8(text) ? text.str() : llvm::json::fixUTF8(text);
}

llvm::json::Value toJson(const Diagnostic &diagnostic) {
  llvm::json::Object object = toJson(diagnostic.message, diagnostic.site);
  object["code"] = codeText(diagnostic.code);
  llvm::json::Array notes;
  for (const Note &note : diagnostic.notes)
    notes.push_back(toJson(note.message, note.site));
  object["notes"] = std::move(notes);
  return object;
}

} // namespace oblea
