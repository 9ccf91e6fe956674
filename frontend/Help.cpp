// `:help NAME`: declarations as they are written, with their comments.
#include "frontend/FrontendState.h"
#include "frontend/Headings.h"

namespace oblea {

using namespace check;

namespace {

class Help {
public:
  Help(Program &program, StringRef name) : program(program), name(name) {}

  void search(const Node &declaration, bool isLibrary) {
    if (declaration.is(Kind::Method) && StringRef(declaration.text) == name)
      add(headingOf(declaration, name.str()), declaration);
    // A class of the library without a comment is internal.
    if (!declaration.is(Kind::Class) || (isLibrary && program.commentOf(declaration).empty()))
      return;
    std::string owner(declaration.text);
    std::ranges::replace(owner, '$', '.');
    if (owner == name)
      describeClass(declaration, owner);
    for (const Node &member : declaration.members())
      if (std::string full = owner + "." + std::string(member.text);
          !(member.flags & (ast::Private | ast::Constructor)) &&
          (StringRef(member.text) == name || full == name))
        add(headingOf(member, full), member);
  }

  std::string text;

private:
  void addWrapped(StringRef words) {
    constexpr size_t width = 76;
    std::string line;
    for (StringRef word : llvm::split(words, ' ')) {
      if (!line.empty() && line.size() + word.size() >= width)
        text += "    " + std::exchange(line, "") + "\n";
      line += (line.empty() ? "" : " ") + word.str();
    }
    text += line.empty() ? "" : "    " + line + "\n";
  }

  void add(const std::string &heading, const Node &declaration) {
    text += heading + "\n";
    std::string comment = program.commentOf(declaration);
    std::ranges::replace(comment, '\n', ' ');
    addWrapped(comment);
  }

  void describeClass(const Node &declaration, const std::string &owner) {
    add(headingOf(declaration, owner), declaration);
    std::set<std::string_view> names;
    for (const Node &member : declaration.members())
      if (!(member.flags & (ast::Private | ast::Constructor)))
        names.insert(member.text);
    addWrapped(names.empty() ? "" : "Members: " + llvm::join(names, ", "));
    for (const Node &member : declaration.members())
      if (member.has(ast::Constructor) && !member.has(ast::Private))
        add(headingOf(member, owner), member);
  }

  Program &program;
  StringRef name;
};

} // namespace

std::string Frontend::help(StringRef name) {
  name.consume_front("@");
  name.consume_back("()");
  Help found(*program, name);
  SmallVector<File *> files = {state->file};
  files.append(state->file->imported);
  for (File *file : llvm::make_filter_range(files, [](File *one) { return !one->isLibrary; })) {
    for (const Node *function : file->functions.lookup(name))
      found.search(*function, false);
    for (const auto &named : file->classes)
      if (named.second && !named.second->file->isLibrary)
        found.search(*named.second->node, false);
  }
  for (const ast::LibraryFile &file : program->libraryFiles())
    for (const Node &declaration : *file.root)
      found.search(declaration, true);
  StringRef transform = helpForTransform(name);
  return transform.empty() ? found.text : found.text + transform.str() + "\n";
}

} // namespace oblea
