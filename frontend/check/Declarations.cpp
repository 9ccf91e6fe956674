// Files, imports, top-level names, and reporting.
#include "frontend/check/Program.h"

#include "llvm/ADT/StringSet.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"

namespace oblea::check {
namespace {

/// Library classes that programs cannot name.
bool isInternal(StringRef name) { return name == "Prim" || name == "Stats" || name.contains('$'); }

bool isStatement(const Node &node) {
  return !node.is(Kind::Package) && !node.is(Kind::Import) && !node.is(Kind::Class) &&
         !node.is(Kind::Method);
}

std::string identityOf(const std::string &path) {
  llvm::SmallString<128> real;
  return llvm::sys::fs::real_path(path, real) ? path : real.str().str();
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

std::string suggest(StringRef name, ArrayRef<std::string> choices) {
  unsigned best = std::min<unsigned>(name.size() / 3 + 1, name.size() - 1);
  std::set<std::string> nearest;
  for (const std::string &choice : choices) {
    unsigned distance = name.edit_distance_insensitive(choice, true, best + 1);
    if (distance > best || choice == name)
      continue;
    if (distance < best)
      nearest.clear();
    best = distance;
    nearest.insert(quote(choice));
  }
  if (nearest.empty() || nearest.size() > 4)
    return "";
  return "did you mean " + llvm::join(nearest, " or ") + "?";
}

Program::Program(mlir::MLIRContext &context, Sources &sources,
                 std::span<const ast::LibraryFile> library, Diagnostics &errors)
    : context(context), types(&context), module(mlir::ModuleOp::create(types.getUnknownLoc())),
      symbols(*module), sources(sources), errors(errors), library(library) {
  core.isLibrary = true;
  for (const ast::LibraryFile &file : library)
    if (file.path.starts_with("lang/"))
      declare(core, *file.root);
}

Diagnostic &Program::error(const Scope &scope, ErrorCode code, const Node &at,
                           const Twine &message) {
  bool moved = rt::isLibraryFile(at.file) && scope.origin;
  Diagnostic fresh{code, (moved ? "the library cannot do this: " + message : message).str(),
                   (moved ? *scope.origin : at).site()};
  for (const Diagnostic &earlier : ArrayRef(errors).take_back(1000))
    if (earlier.code == code && earlier.site == fresh.site &&
        (moved || earlier.message == fresh.message))
      return repeated = fresh;
  if (!moved && scope.origin && !scope.bindings.empty()) {
    auto binding = [](const auto &pair) {
      return pair.first.str() + " = " + ir::spell(pair.second);
    };
    fresh.note("with " +
                   llvm::join(llvm::map_to_vector(scope.bindings, binding), ", ").substr(0, 200) +
                   ", used",
               scope.origin->site());
  }
  return errors.emplace_back(std::move(fresh));
}

Diagnostic &Program::unknownName(const Scope &scope, const Node &at, const Twine &message,
                                 ArrayRef<std::string> choices) {
  Diagnostic &diagnostic = error(scope, ErrorCode::Name, at, message);
  if (std::string advice = suggest(at.text, choices); !advice.empty())
    diagnostic.note(advice);
  return diagnostic;
}

Location Program::locate(const Node &node) const {
  return mlir::FileLineColRange::get(&context, node.file, node.range.line, node.range.column,
                                     node.range.endLine, node.range.endColumn);
}

StringAttr Program::freshSymbol(const Twine &name) {
  std::string text = name.str();
  unsigned uses = symbolUses[text]++;
  return types.getStringAttr(uses ? text + "#" + std::to_string(uses) : text);
}

ir::FuncOp Program::addFunc(const Twine &name, const Twine &display, FunctionType type,
                            Location location) {
  mlir::OpBuilder builder(&context);
  auto func =
      ir::FuncOp::create(builder, location, freshSymbol(name).strref(), type, display.str());
  mlir::Block &entry = func.getRegion().emplaceBlock();
  for (Type input : type.getInputs())
    entry.addArgument(input, location);
  symbols.insert(func);
  return func;
}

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
    checkAnnotations({decl.file}, *decl.node, {"Fuse", "Grad", "GradAll", "Jit", "Vmap", "NoGrad"});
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

File *Program::loadLibraryPackage(StringRef package) {
  std::string folder = package.drop_front(StringRef("oblea.").size()).str() + "/";
  if (File *loaded = loadedFiles.lookup(package))
    return loaded;
  File *file = nullptr;
  for (const ast::LibraryFile &source : library) {
    if (!source.path.starts_with(folder) || folder == "lang/")
      continue;
    if (!file)
      file = loadedFiles[package] = &files.emplace_back(File{.isLibrary = true});
    declare(*file, *source.root);
  }
  return file;
}

void Program::rememberFile(const std::string &path, File &file) {
  loadedFiles[identityOf(path)] = &file;
}

File *Program::loadUserFile(const std::string &path, StringRef package) {
  if (File *loaded = loadedFiles.lookup(identityOf(path)))
    return loaded;
  const Node *root = sources.parseFile(path, errors);
  if (!root)
    return nullptr;
  File &file = addFile();
  rememberFile(path, file);
  file.package = package;
  llvm::SmallString<128> relative(package);
  std::ranges::replace(relative, '.', '/');
  llvm::sys::path::append(relative, llvm::sys::path::filename(path));
  importedPaths.emplace_back(relative, path);
  declare(file, *root);
  if (!file.script.empty())
    error({&file}, ErrorCode::Syntax, *file.script.front(),
          "an imported file holds only declarations");
  return &file;
}

void Program::import(File &file, const Node &node) {
  StringRef name = node.text;
  bool all = node.has(ast::Wildcard);
  auto [package, member] = all ? std::pair(name, StringRef()) : name.rsplit('.');
  if (!all && member.empty())
    std::swap(package, member);
  constexpr std::pair<StringRef, StringRef> builtIn[] = {{"cajeta.math", "Tensor"},
                                                         {"cajeta.nucleo.transform", "GradResult"},
                                                         {"cajeta.lang", "Cajeta"}};
  for (auto [knownPackage, knownMember] : builtIn)
    if (package == knownPackage && (all || member == knownMember))
      return;

  std::string relative = package.str();
  std::ranges::replace(relative, '.', '/');
  SmallVector<File *> found;
  if (File *source = package.starts_with("oblea.") ? loadLibraryPackage(package) : nullptr)
    found.push_back(source);
  size_t errorsBefore = errors.size();
  for (size_t i = 0; i < searchFolders.size() && found.empty() && errors.size() == errorsBefore;
       ++i) {
    llvm::SmallString<128> folder(searchFolders[i]);
    llvm::sys::path::append(folder, relative);
    std::set<std::string> paths;
    std::error_code status;
    for (llvm::sys::fs::directory_iterator entry(folder.empty() ? "." : folder.c_str(), status),
         end;
         !status && entry != end; entry.increment(status)) {
      StringRef extension = llvm::sys::path::extension(entry->path());
      if ((extension == ".oblea" || extension == ".cajeta") &&
          (all || llvm::sys::path::stem(entry->path()) == member))
        paths.insert(llvm::sys::path::remove_leading_dotslash(entry->path()).str());
    }
    for (const std::string &path : paths)
      if (File *source = loadUserFile(path, package))
        found.push_back(source);
  }

  importFailed = importFailed || found.empty();
  if (found.empty() && errors.size() == errorsBefore)
    error({&file}, ErrorCode::Name, node, "cannot find " + quote(name) + " to import")
        .note("looked for " + (relative.empty() ? "" : relative + "/") +
              (all ? "*" : member.str()) + ".oblea under the program's folder and the -I folders");
  for (File *source : found) {
    ClassDecl *decl = source->classes.lookup(member);
    if (!all && !decl && (source->isLibrary || source->functions.empty()))
      error({&file}, ErrorCode::Name, node,
            "there is no class " + quote(member) + " in what this imports");
    if (decl && file.classes.try_emplace(member, decl).first->second != decl)
      error({&file}, ErrorCode::Name, node, "this file already has a class " + quote(member));
    if ((all || !source->isLibrary) && !llvm::is_contained(file.imported, source))
      file.imported.push_back(source);
  }
}

void Program::finish() {
  while (!pending.empty()) {
    std::function<void()> work = std::move(pending.front());
    pending.pop_front();
    work();
  }
}

ClassDecl *Program::findClass(const File &file, StringRef name) const {
  if (ClassDecl *own = file.classes.lookup(name))
    return own;
  for (const File *other : file.imported)
    if (ClassDecl *decl = other->classes.lookup(name); decl && decl->file == other)
      return decl;
  return file.isLibrary || !isInternal(name) ? core.classes.lookup(name) : nullptr;
}

SmallVector<Candidate> Program::findFunctions(File &file, StringRef name) const {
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
  for (int type = 0; type <= static_cast<int>(rt::DType::Float64); ++type)
    names.emplace_back(rt::nameOf(static_cast<rt::DType>(type)));
  if (withFunctions)
    names.insert(names.end(), {"Fuse", "Grad", "GradAll", "Jit", "Vmap"});
  return names;
}

} // namespace oblea::check
