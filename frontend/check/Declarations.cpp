// The top-level names of a file: declaring them, and looking them up.
#include "frontend/check/Program.h"

#include "llvm/ADT/StringSet.h"

namespace oblea::check {
namespace {

/// Library classes that programs cannot name.
bool isInternal(StringRef name) {
  return llvm::is_contained({"Prim", "Stats", "Reduced", "Subscript", "Factors", "LeastSquares",
                             "Einsum", "Spectra", "Attention", "Windows", "Filters", "Pools",
                             "Blanks", "FusedAttention"},
                            name) ||
         name.contains('$');
}

bool isStatement(const Node &node) {
  return !node.is(Kind::Package) && !node.is(Kind::Import) && !node.is(Kind::Class) &&
         !node.is(Kind::Method);
}

void addMembers(ClassDecl &decl, const Node &node) {
  for (const Node &member : node.members())
    if (member.is(Kind::Method))
      (member.has(ast::Constructor)
           ? static_cast<llvm::SmallVectorImpl<const Node *> &>(decl.constructors)
           : decl.methods[member.text])
          .push_back(&member);
}

} // namespace

void Program::declare(File &file, const Node &root, bool replace) {
  for (const Node &item : root) {
    if (item.is(Kind::Package))
      file.package = item.text;
    else if (item.is(Kind::Class))
      declareClass(file, item, replace);
    else if (item.is(Kind::Method))
      declareFunction(file, item, replace);
    else if (isStatement(item) && !(item.is(Kind::List) && item.empty()))
      file.script.push_back(&item);
  }
  // Last, so that files that import each other find each other's declarations.
  for (const Node &item : root)
    if (item.is(Kind::Import))
      import(file, item);
}

void Program::declareClass(File &file, const Node &node, bool replace) {
  ClassDecl *&entry = file.classes[node.text];
  if (entry && file.isLibrary) {
    addMembers(*entry, node);
    return;
  }
  if (!file.isLibrary && (node.text == "Tensor" || node.text == "String" || node.text == "void")) {
    error({&file}, ErrorCode::Name, node, quote(node.text) + " is a built-in type");
    file.classes.erase(node.text);
    return;
  }
  if (entry && (!replace || StringRef(entry->node->file) == node.file)) {
    error({&file}, ErrorCode::Name, node, "class " + quote(node.text) + " is already declared")
        .note("first declared", entry->node->site());
    return;
  }
  entry = &classDecls.emplace_back(ClassDecl{&node, &file});
  addMembers(*entry, node);
  hasToString = hasToString || entry->methods.contains("toString");
  if (!file.isLibrary)
    pending.emplace_back([this, decl = entry] { checkClass(*decl); });
}

void Program::declareFunction(File &file, const Node &node, bool replace) {
  auto &overloads = file.functions[node.text];
  if (replace)
    llvm::erase_if(overloads, [&](const Node *earlier) {
      return StringRef(earlier->file) != node.file &&
             writtenSignature(*earlier) == writtenSignature(node);
    });
  overloads.push_back(&node);
  if (file.isLibrary)
    return;
  checkOverloads({&file}, overloads);
  pending.emplace_back([this, decl = Candidate{&node, &file, nullptr}] {
    checkAnnotations({decl.file}, *decl.node, annotationsOfFunctions());
    checkTypeParams({decl.file}, *decl.node);
    if (decl.node->typeParams().empty())
      instantiate(decl);
  });
}

void Program::checkOverloads(const Scope &scope, ArrayRef<const Node *> overloads) {
  const Node &last = *overloads.back();
  for (const Node *earlier : overloads.drop_back())
    if (writtenSignature(*earlier) == writtenSignature(last))
      error(scope, ErrorCode::Name, last,
            quote(last.text) + " is already declared with these parameters")
          .note("first declared", earlier->site());
}

void Program::checkTypeParams(const Scope &scope, const Node &declaration) {
  llvm::StringSet<> names;
  for (const Node &param : declaration.typeParams())
    if (!names.insert(param.text).second)
      error(scope, ErrorCode::Name, param, quote(param.text) + " is already declared");
}

void Program::checkAnnotations(const Scope &scope, const Node &node, ArrayRef<StringRef> allowed) {
  for (const Node &annotation : node.annotations())
    if (!scope.file->isLibrary && !llvm::is_contained(allowed, StringRef(annotation.text)))
      unknownName(scope, annotation,
                  quote("@" + std::string(annotation.text)) + " is no annotation that applies here",
                  std::vector<std::string>(allowed.begin(), allowed.end()));
}

ClassDecl *Program::findClass(const File &file, StringRef name) const {
  if (ClassDecl *own = file.classes.lookup(name))
    return own;
  // The program's own come first, so that a class that the library gains hides none of them.
  for (bool inLibrary : {false, true})
    for (const File *other : file.imported)
      if (ClassDecl *decl = other->classes.lookup(name);
          decl && decl->file == other && other->isLibrary == inLibrary)
        return decl;
  return file.isLibrary || !isInternal(name) ? core.classes.lookup(name) : nullptr;
}

ClassDecl *Program::findClass(const Scope &scope, const Node &name) {
  bodies.noteName(name.text);
  for (ClassDecl *earlier : scope.earlierClasses)
    if (earlier->node->text == name.text)
      return earlier;
  ClassDecl *decl = findClass(*scope.file, name.text);
  index.note(name, decl ? decl->node : nullptr);
  if (decl && decl->isBroken)
    error(scope, ErrorCode::Type, name,
          quote(name.text) + " must be redefined too, since a class that it names has changed")
        .note("declared", decl->node->site());
  return decl;
}

bool Program::wasDeclared(const File &file, StringRef name) const {
  return llvm::any_of(classDecls, [&](const ClassDecl &decl) {
    return decl.file == &file && StringRef(decl.node->text) == name &&
           &decl != file.classes.lookup(name);
  });
}

SmallVector<Candidate> Program::findFunctions(File &file, StringRef name) {
  bodies.noteName(name);
  SmallVector<Candidate> found;
  for (const Node *node : file.functions.lookup(name))
    found.push_back({node, &file, nullptr});
  for (File *other : file.imported)
    for (const Node *node : other->functions.lookup(name))
      if (!node->has(ast::Private))
        found.push_back({node, other, nullptr});
  return found;
}

std::vector<std::string> Program::visibleNames(const File &file, bool withFunctions) const {
  std::vector<std::string> names;
  SmallVector<const File *> visible = {&file, &core};
  visible.append(file.imported.begin(), file.imported.end());
  for (const File *source : visible) {
    for (StringRef name : source->classes.keys())
      if (!source->isLibrary || !isInternal(name))
        names.push_back(name.str());
    for (StringRef name : source->functions.keys())
      if (withFunctions)
        names.push_back(name.str());
  }
  for (const rt::DTypeInfo &type : rt::allDTypes)
    names.emplace_back(type.name);
  if (withFunctions)
    names.insert(names.end(),
                 {"Fuse", "Grad", "GradAll", "Jvp", "Vjp", "Jacobian", "Hessian", "Jit", "Vmap"});
  return names;
}

} // namespace oblea::check
