// What all of the checker uses: reporting, and adding to the module.
#include "frontend/check/Program.h"

namespace oblea::check {
namespace {

/// "Did you mean" advice, or an empty string.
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

} // namespace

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
  func.setLibrary(ir::isInLibrary(location));
  mlir::Block &entry = func.getRegion().emplaceBlock();
  for (Type input : type.getInputs())
    entry.addArgument(input, location);
  symbols.insert(func);
  return func;
}

ir::FuncOp Program::addProcedure(const Twine &name, const Twine &display, Location location) {
  return addFunc(name, display, types.getFunctionType({}, {}), location);
}

std::string Program::commentOf(const Node &declaration) const {
  bool isAnnotated = !declaration.annotations().empty();
  rt::Site site = (isAnnotated ? declaration.annotations()[0] : declaration).site();
  SmallVector<StringRef> inLibrary;
  for (const ast::LibraryFile &file : library)
    if (file.root->file == site.file)
      StringRef(file.text).split(inLibrary, '\n');
  SmallVector<StringRef> lines;
  while (--site.line > 0) {
    StringRef line =
        (inLibrary.empty() ? StringRef(sources.lineOf(site)) : inLibrary[site.line - 1]).trim();
    if (!line.consume_front("///"))
      break;
    line.consume_front(" ");
    lines.push_back(line);
  }
  return llvm::join(llvm::reverse(lines), "\n");
}

void Program::finish() {
  while (!pending.empty()) {
    std::function<void()> work = std::move(pending.front());
    pending.pop_front();
    work();
  }
}

} // namespace oblea::check
