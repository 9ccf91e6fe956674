#include "frontend/Sources.h"

#include "runtime/system/Decode.h"
#include "runtime/system/Utf8.h"

#include <cerrno>
#include <cstdio>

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
  rt::DecodedText decoded = rt::decodeText(text);
  text = std::move(decoded.text);
  for (size_t at = text.find('\r'); at != std::string::npos; at = text.find('\r', at + 1))
    if (text[at + 1] != '\n')
      text[at] = '\n';
  size_t zero = text.find('\0');
  if (zero == std::string::npos && !decoded.firstInvalid)
    return true;
  std::string cause = zero != std::string::npos
                          ? "this file holds a zero byte (it may be binary, or UTF-16 or UTF-32 "
                            "without a byte order mark)"
                          : decoded.describeInvalid();
  size_t offset = zero != std::string::npos ? zero : *decoded.firstInvalid;
  errors.push_back({rt::ErrorCode::Syntax, cause + "; save the file as UTF-8",
                    siteAt(name, StringRef(text).take_front(offset))});
  return false;
}

} // namespace

llvm::ErrorOr<std::string> readText(const std::string &path, size_t limit) {
  std::unique_ptr<std::FILE, int (*)(std::FILE *)> file(std::fopen(path.c_str(), "rb"),
                                                        std::fclose);
  std::string text;
  std::array<char, 65536> block;
  while (file && !std::feof(file.get()) && !std::ferror(file.get()) && text.size() <= limit)
    text.append(block.data(), std::fread(block.data(), 1, block.size(), file.get()));
  if (!file || std::ferror(file.get()))
    return std::error_code(errno, std::generic_category());
  return text;
}

const ast::Node *Sources::parseFile(const std::string &path, Diagnostics &errors) {
  std::optional<std::string> unsaved = unsavedText ? unsavedText(path) : std::nullopt;
  llvm::ErrorOr<std::string> text = unsaved ? std::move(*unsaved) : readText(path, largestSource);
  if (text)
    return parseText(path, std::move(*text), errors);
  errors.push_back(
      {rt::ErrorCode::Name, "cannot read this file: " + text.getError().message(), {path}});
  return nullptr;
}

bool Sources::addText(const std::string &name, std::string text, Diagnostics &errors) {
  if (text.size() > largestSource) {
    errors.push_back(
        {rt::ErrorCode::Limit, "a source file holds at most 16 MiB", {name, "", 1, 1, 1, 1}});
    return false;
  }
  return decode(name, (texts[name] = {std::move(text)}).content, errors);
}

const ast::Node *Sources::parseText(const std::string &name, std::string text,
                                    Diagnostics &errors) {
  std::unique_ptr<ast::Tree> tree =
      addText(name, std::move(text), errors) ? ast::parse(name, textOf(name), errors) : nullptr;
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

} // namespace oblea
