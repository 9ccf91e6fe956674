// `:help NAME`: declarations as they are written, with their comments.
#include "frontend/FrontendState.h"

namespace oblea {

using namespace check;

namespace {

std::string writtenValue(const Node &value) {
  if (value.is(Kind::Unary))
    return std::string(value.text) + writtenValue(value[0]);
  if (value.is(Kind::String))
    return '"' + std::string(value.text) + '"';
  return value.empty() && !value.text.empty() ? std::string(value.text) : "...";
}

std::string writtenTypeParams(const Node &declaration) {
  auto params = llvm::map_to_vector(declaration.typeParams(), [](const Node &param) {
    return std::string(param.text) + (param[0] ? " extends " + writtenType(param[0]) : "") +
           (param[1] ? " = " + writtenType(param[1]) : "");
  });
  return params.empty() ? "" : "<" + llvm::join(params, ", ") + ">";
}

std::string headingOf(const Node &member, const std::string &name) {
  if (member.is(Kind::Field))
    return writtenType(member[1]) + " " + name;
  auto params = llvm::map_to_vector(member.params(), [](const Node &param) {
    return writtenType(param[0]) + (param.has(ast::Variadic) ? "... " : " ") +
           std::string(param.text) + (param[1] ? " = " + writtenValue(param[1]) : "");
  });
  std::string generic = writtenTypeParams(member);
  return (generic.empty() ? "" : generic + " ") +
         (member.resultType() ? writtenType(member.resultType()) + " " : "heap ") + name + "(" +
         llvm::join(params, ", ") + ")";
}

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
    add((declaration.has(ast::Interface) ? "interface " : "class ") + owner +
            writtenTypeParams(declaration),
        declaration);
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

StringRef helpForTransform(StringRef name) {
  return llvm::StringSwitch<StringRef>(name)
      .Case("Fuse", "Fuse(f) is f as one kernel, or else a compile error.")
      .Case("Jit", "Jit(f) is f as one plan, fused where that is faster, with the same bits.")
      .Case(
          "Grad",
          "Grad<N>(f) gives f's scalar result as value, and its gradient by parameter N as grads.")
      .Case("GradAll",
            "GradAll<K>(f) is like Grad, with an array of the gradients by the first K parameters.")
      .Case("Jvp", "Jvp<N>(f) also takes a direction, and gives the derivative along it as grads.")
      .Case("Vjp", "Vjp<N>(f) also takes the result's gradient, and gives parameter N's as grads.")
      .Case("Jacobian",
            "Jacobian<N>(f) gives a tensor with the result's axes and then parameter N's as grads.")
      .Case("Hessian", "Hessian<N>(f) gives the Jacobian of f's gradient as grads.")
      .Case("Vmap", "Vmap(f, 0, null) maps f over an axis of each parameter that has one, and "
                    "Vmap(f) over arrays.")
      .Case("Autocast",
            "Autocast(f, policy) runs f's float32 operations in the types that the policy picks.")
      .Case("NoGrad", "@NoGrad makes a function pass values and stop gradients.")
      .Case("Pullback", "@Pullback(rule) takes a function's derivative from rule(parameters..., "
                        "result, gradient).")
      .Case(
          "Recompute",
          "@Recompute makes a gradient compute a function's inner values again, and not keep them.")
      .Default("");
}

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
