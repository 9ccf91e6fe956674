#include "tools/oblea/InputText.h"

namespace oblea::driver {
namespace {

using llvm::StringRef;

bool parses(const std::string &text) {
  Diagnostics ignored;
  return ast::parse("", text, ignored) != nullptr;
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
    return StringRef(text).rtrim().ends_with(".*") && parses(text + ";");
  // What parses only once a body follows is a head, such as `for (...)` or `class C`.
  return parses(text) || (!parses(text + "{}") && !parses(text + "while (true);"));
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
