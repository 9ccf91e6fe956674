#include "frontend/Sources.h"

#include "runtime/Utf8.h"
#include "llvm/ADT/StringMap.h"
#include "llvm/Support/ConvertUTF.h"
#include "llvm/Support/Format.h"
#include "llvm/Support/Unicode.h"

#include <cstring>

namespace oblea {
namespace {

using llvm::StringRef;

rt::Site siteAt(const std::string &file, StringRef before) {
  StringRef line = before.substr(before.rfind('\n') + 1);
  auto number = static_cast<unsigned>(before.count('\n') + 1);
  auto column = static_cast<unsigned>(rt::countCodePoints(line) + 1);
  return {file, "", number, column, number, column + 1};
}

/// Leaves UTF-8 with LF or CRLF line ends, or reports why the bytes are not text that we read.
bool decode(const std::string &name, std::string &text, Diagnostics &errors) {
  llvm::ArrayRef<char> bytes(text.data(), text.size());
  if (std::string converted;
      llvm::hasUTF16ByteOrderMark(bytes) && llvm::convertUTF16ToUTF8String(bytes, converted))
    text = converted;
  if (text.starts_with(rt::byteOrderMark))
    text.erase(0, rt::byteOrderMark.size());
  for (size_t at = text.find('\r'); at != std::string::npos; at = text.find('\r', at + 1))
    if (text[at + 1] != '\n')
      text[at] = '\n';
  size_t offset = text.find('\0');
  if (offset == std::string::npos && llvm::json::isUTF8(text, &offset))
    return true;
  errors.push_back(
      {rt::ErrorCode::Syntax,
       text[offset]
           ? "this is not UTF-8 (it may be Latin-1); save the file as UTF-8"
           : "this file holds a zero byte (it may be UTF-16, UTF-32 or binary); save it as UTF-8",
       siteAt(name, StringRef(text).take_front(offset))});
  text = llvm::json::isUTF8(text) ? text : llvm::json::fixUTF8(text);
  return false;
}

void writePosition(const rt::Site &site, llvm::raw_ostream &out) {
  out << site.file;
  if (site.line)
    out << ':' << site.line << ':' << site.column;
}

std::string codeText(rt::ErrorCode code) { return "CAJETA_ERROR_" + std::string(rt::nameOf(code)); }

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

const ast::Node *Sources::parseFile(const std::string &path, Diagnostics &errors) {
  std::unique_ptr<std::FILE, int (*)(std::FILE *)> file(std::fopen(path.c_str(), "rb"),
                                                        std::fclose);
  std::string text;
  std::array<char, 65536> block;
  while (file && !std::feof(file.get()) && !std::ferror(file.get()) && text.size() <= largestSource)
    text.append(block.data(), std::fread(block.data(), 1, block.size(), file.get()));
  if (file && !std::ferror(file.get()))
    return parseText(path, std::move(text), errors);
  errors.push_back(
      {rt::ErrorCode::Name, "cannot read this file: " + std::string(std::strerror(errno)), {path}});
  return nullptr;
}

const ast::Node *Sources::parseText(const std::string &name, std::string text,
                                    Diagnostics &errors) {
  if (text.size() > largestSource) {
    errors.push_back(
        {rt::ErrorCode::Limit, "a source file holds at most 16 MiB", {name, "", 1, 1, 1, 1}});
    return nullptr;
  }
  std::string &kept = (texts[name] = {std::move(text)}).content;
  std::unique_ptr<ast::Tree> tree =
      decode(name, kept, errors) ? ast::parse(name, kept, errors) : nullptr;
  return tree ? &trees.emplace_back(std::move(tree))->root : nullptr;
}

std::string_view Sources::lineOf(const rt::Site &site) const {
  auto found = texts.find(site.file);
  if (found == texts.end() || site.line == 0)
    return {};
  const auto &[content, starts] = found->second;
  if (starts.empty())
    for (size_t at = 0; at <= content.size(); ++at)
      if (at == 0 || content[at - 1] == '\n')
        starts.push_back(at);
  if (site.line > starts.size())
    return {};
  return StringRef(content).drop_front(starts[site.line - 1]).split('\n').first.rtrim('\r');
}

void Sources::renderExcerpt(const rt::Site &site, llvm::raw_ostream &out, bool colour) const {
  constexpr unsigned context = 100;
  StringRef line = lineOf(site);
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
      marks.append(std::abs(width) > 1 && width < 0 ? 1 : std::abs(width),
                   column < site.column ? ' ' : '~');
  }
  size_t caret = marks.find('~');
  marks.replace(caret == std::string::npos ? marks.size() : caret, 1, "^");
  out << llvm::format("%5u", site.line) << " | " << shown << (line.empty() ? "" : "...")
      << "\n      | " << (colour ? "\033[1;32m" : "") << marks << (colour ? "\033[0m" : "") << '\n';
}

void Sources::render(const Diagnostic &diagnostic, llvm::raw_ostream &out, bool colour) const {
  auto paint = [&](const char *escape) { return colour ? escape : ""; };
  out << paint("\033[1m");
  writePosition(diagnostic.site.file.empty() ? rt::Site{"oblea"} : diagnostic.site, out);
  out << ": " << paint("\033[31m") << "error[" << codeText(diagnostic.code) << "]"
      << paint("\033[39m") << ": " << diagnostic.message << paint("\033[0m") << '\n';
  renderExcerpt(diagnostic.site, out, colour);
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
  else if (diagnostic.notes.size() == 1 && previous->function == "the script")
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
