#include "tools/oblea/InputText.h"

#include "llvm/Support/JSON.h"

namespace oblea::driver {
namespace {

using llvm::StringRef;

std::unique_ptr<ast::Tree> tryParsing(const std::string &text) {
  Diagnostics ignored;
  return ast::parse("", text, ignored);
}

/// Whether the text ends with something like `for (...)` or `class C`, which needs a body.
bool endsWithHead(const std::string &text) {
  // A body would turn the expression `heap C()` into a function.
  std::unique_ptr<ast::Tree> ended = tryParsing(text + ";");
  if (ended && !ended->root.empty() && ended->root[ended->root.size() - 1].kind >= ast::Kind::Local)
    return false;
  return !tryParsing(text) && (tryParsing(text + "{}") || tryParsing(text + "while (true);"));
}

/// `line` starts after the opening quote.
StringRef skipString(StringRef line) {
  while (!line.empty() && !line.consume_front("\""))
    line = line.substr(line.front() == '\\' ? 2 : 1);
  return line;
}

} // namespace

void InputText::addLine(StringRef line) {
  text += line;
  text += '\n';
  while (!line.empty() && (inComment || !line.starts_with("//"))) {
    if (line.consume_front(inComment ? "*/" : "/*")) {
      inComment = !inComment;
    } else if (!inComment && line.consume_front("\"")) {
      line = skipString(line);
    } else {
      if (!inComment)
        openBrackets += StringRef("([{").count(line.front()) - StringRef(")]}").count(line.front());
      line = line.drop_front();
    }
  }
}

bool InputText::isComplete() const {
  if (text.size() > largestSource)
    return true;
  if (openBrackets > 0 || inComment)
    return false;
  if (!llvm::json::isUTF8(text))
    return true;
  // The star of `import a.*` is no operator.
  if (ast::isUnfinished(text))
    return StringRef(text).rtrim().ends_with(".*") && tryParsing(text + ";");
  return !endsWithHead(text);
}

std::string InputText::take() { return std::exchange(*this, {}).text; }

const ast::Node *parseInput(Sources &sources, const std::string &name, const std::string &text,
                            Diagnostics &errors) {
  // On a line of its own, so that no comment swallows it and no excerpt shows it.
  std::string ended = StringRef(text).rtrim().str() + "\n;";
  Diagnostics found;
  const ast::Node *root = sources.parseText(name, ended, found);
  size_t addedLine = StringRef(ended).count('\n') + 1;
  if (!root &&
      llvm::any_of(found, [&](const Diagnostic &error) { return error.site.line >= addedLine; }))
    return sources.parseText(name, StringRef(text).rtrim().str(), errors);
  llvm::append_range(errors, found);
  return root;
}

} // namespace oblea::driver
