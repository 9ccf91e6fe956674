// The checker's state above function bodies: declarations, types and instantiations. Checking and
// emitting the dialect are one pass, because the dialect is the typed form of the program.
#pragma once

#include "frontend/Sources.h"
#include "frontend/check/BodyLog.h"
#include "frontend/check/Index.h"

#include <deque>
#include <set>

namespace oblea::check {

constexpr unsigned deepestInstantiation = 64;
constexpr size_t longestTypeName = 4096;
constexpr size_t mostInstantiations = 50000;
/// The variable in which a session keeps the value that it has shown last.
constexpr llvm::StringLiteral lastValueName = "_";
/// A class that has this method also lists it among its supertypes, so that code can ask for it.
constexpr llvm::StringLiteral toStringSelector = "toString()";

class Program {
public:
  Program(mlir::MLIRContext &context, Sources &sources, std::span<const ast::LibraryFile> library,
          Diagnostics &errors);

  mlir::MLIRContext &context;
  mlir::Builder types;
  mlir::OwningOpRef<mlir::ModuleOp> module;
  mlir::SymbolTable symbols;
  Sources &sources;
  Diagnostics &errors;
  std::vector<std::string> searchFolders;
  /// The classes that are always in scope.
  File core;
  /// The user's imported files: the path under the search folder, and the whole path.
  std::vector<std::pair<std::string, std::string>> importedPaths;
  bool importFailed = false;
  /// Whether any class declares a `toString`.
  bool hasToString = false;
  BodyLog bodies{*this};
  Index index;

  // Program.cpp

  /// An error in the library is reported at the user's code that led there.
  Diagnostic &error(const Scope &scope, ErrorCode code, const Node &at, const Twine &message);
  Diagnostic &unknownName(const Scope &scope, const Node &at, const Twine &message,
                          ArrayRef<std::string> choices);
  Location locate(const Node &node) const;
  /// A symbol that is not yet taken; it reads as `name` up to a '#'.
  StringAttr freshSymbol(const Twine &name);
  ir::FuncOp addFunc(const Twine &name, const Twine &display, FunctionType type, Location location);
  /// A function without parameters or result.
  ir::FuncOp addProcedure(const Twine &name, const Twine &display, Location location);
  /// Checks everything that is declared or instantiated but not yet checked.
  void finish();

  /// The `///` lines above a declaration and its annotations.
  std::string commentOf(const Node &declaration) const;
  std::span<const ast::LibraryFile> libraryFiles() const { return library; }

  // Declarations.cpp

  File &addFile() { return files.emplace_back(); }
  /// With `replace`, a declaration takes the place of an earlier one instead of clashing with it.
  void declare(File &file, const Node &root, bool replace = false);
  ClassDecl *findClass(const File &file, StringRef name) const;
  /// For a name in code. Reports a class that is broken.
  ClassDecl *findClass(const Scope &scope, const Node &name);
  /// Whether the file has ever had a class of this name before its present one.
  bool wasDeclared(const File &file, StringRef name) const;
  SmallVector<Candidate> findFunctions(File &file, StringRef name);
  std::vector<std::string> visibleNames(const File &file, bool withFunctions) const;

  // Imports.cpp

  /// An import of this path will find that file.
  void rememberFile(const std::string &path, File &file);

  // Types.cpp

  Type resolveType(const Scope &scope, const Node &node, bool allowVoid = false);
  /// A scalar type, `String`, `void` or a type parameter; else null, without an error.
  Type findSimpleType(const Scope &scope, StringRef name);
  Class *classOf(Type type) const;
  FunctionType functionType(ArrayRef<Type> inputs, Type result);
  Type resultOf(FunctionType type);
  /// How many steps of implicit conversion lead from one type to the other, or -1.
  int distance(Type from, Type to);
  Type commonType(Type left, Type right);
  /// If `type` does not meet the parameter's bound, what the bound asks for.
  std::optional<std::string> violatedBound(const Scope &scope, const Node &param, Type type);

  // Classes.cpp

  const std::deque<Class> &allClasses() const { return classes; }
  Class &rawClass(ClassDecl &decl);
  Class &coreClass(StringRef name) { return rawClass(*core.classes.lookup(name)); }
  /// For a tensor or a string, the class whose static functions are its methods; else null.
  Class *libraryClassOf(Type type);
  Class *instantiateClass(ClassDecl &decl, ArrayRef<Type> arguments, const Scope &from,
                          const Node &at);
  /// Finds the ancestors and the fields.
  Class &resolve(Class &self);
  /// Also instantiates the virtual methods, and emits the class.
  Class &realize(Class &self);
  ir::ClassOp staticsOf(Class &self);
  /// A class of one static field, without an initializer.
  StringAttr addHome(StringRef name, Type type, const Node &at);
  StringAttr defaultConstructor(Class &self);
  ir::ClassOp addClass(StringAttr symbol, ArrayRef<std::pair<StringRef, Type>> fields,
                       Location location);
  /// Its own first, then inherited ones.
  SmallVector<Candidate> findMethods(Class &self, StringRef name);
  std::vector<std::string> memberNames(Class &self);
  StringAttr selectorOf(const Function &method);

  // Tuples.cpp

  /// Null if an item's type is, or after an error.
  Type tupleOf(ArrayRef<Type> items, const Node &at);
  /// Empty unless the type is a tuple's.
  SmallVector<Type> itemsOfTuple(Type type) const;
  bool isGradResult(Type type) const;

  // Functions.cpp

  Scope scopeOf(const Candidate &decl) const;
  Function &instantiate(const Candidate &decl, const Bindings &bindings, ArrayRef<Type> params,
                        const Scope &from, const Node &at);
  /// For a declaration that is not generic; null after an error.
  Function *instantiate(const Candidate &decl);
  /// The type of the function value.
  FunctionType typeOf(Known function);
  /// The class whose instances are values of this function.
  StringAttr closureClass(Known function);
  /// Sends the calls of a session's function to its successor. If there is none or its type
  /// differs, they fail. But a successor that `isCopy` leaves those that pass objects of a replaced
  /// class.
  void redirect(const Node &replaced, const Node *successor, bool isCopy);
  struct Mark {
    size_t files;
    size_t classes;
    size_t functions;
  };
  Mark mark() const { return {files.size(), classes.size(), functions.size()}; }
  /// What was loaded or instantiated since will be made, and its errors reported, anew.
  void forgetSince(Mark mark);

  // Transforms.cpp

  /// Null, without an error, if `name` is no transform.
  std::optional<TransformRequest> findTransform(const Scope &scope, const Node &at, StringRef name,
                                                const Node &typeArgs);
  /// The same for an annotation, whose arguments it reads too.
  std::optional<TransformRequest> transformOf(const Scope &scope, const Node &annotation);
  /// Makes a `Vmap` one over these axes. Gives false after an error.
  bool addAxes(const Scope &scope, TransformRequest &request, ArrayRef<Node> written);
  /// The type of many such values under `Vmap`, in which each scalar has become a tensor.
  Type batchedType(Type type, const Node &at);
  Known applyTransform(const Scope &scope, const TransformRequest &request, Known target);

  /// For known code, the parameters that a call can name, and the scope of their default values.
  DenseMap<StringAttr, std::pair<const Node *, Scope>> parametersOf;
  /// Work that `finish` does.
  std::deque<std::function<void()>> pending;
  /// The default values that are being checked, one inside the other.
  DenseSet<const Node *> openDefaults;
  /// The constructor that each one hands over to with `this(...)`.
  DenseMap<StringAttr, StringAttr> delegates;

private:
  void declareClass(File &file, const Node &node, bool replace);
  void declareFunction(File &file, const Node &node, bool replace);
  void import(File &file, const Node &node);
  void refuseIfEdited(File &file, const Node &node, ArrayRef<File *> imported);
  File *loadLibraryPackage(StringRef package);
  File *loadUserFile(const std::string &path, StringRef package);
  void checkClass(ClassDecl &decl);
  void checkMembers(Class &self);
  void checkModifiers(Class &self, const Node &member);
  void checkTypeParams(const Scope &scope, const Node &declaration);
  void checkDefaultMethods(Class &self);
  bool meetsBounds(const Scope &scope, const Node &params, bool withArguments, const Scope &from,
                   const Node &at);
  void inherit(Class &self, const Node &parentNode, bool implemented);
  void addVirtualMethod(Class &self, Function &method);
  void checkAnnotations(const Scope &scope, const Node &node, ArrayRef<StringRef> allowed);
  void checkOverloads(const Scope &scope, ArrayRef<const Node *> overloads);
  void applyAnnotations(Function &function);
  /// The function that calls a `@Pullback` annotation's rule; null after an error.
  StringAttr ruleFor(const Scope &scope, const Node &annotation, Known target);
  ClassDecl &tupleDecl(size_t count);

  std::span<const ast::LibraryFile> library;
  std::deque<File> files;
  llvm::StringMap<File *> loadedFiles;
  std::deque<ClassDecl> classDecls;
  DenseMap<size_t, ClassDecl *> tupleDecls;
  /// Holds the declarations of tuples.
  ast::Tree madeUp;
  std::deque<Class> classes;
  std::deque<Function> functions;
  using InstanceKey = std::vector<const void *>;
  std::map<InstanceKey, Class *> classInstances;
  std::map<InstanceKey, Function *> functionInstances;
  DenseMap<Type, Class *> classesByType;
  DenseMap<std::pair<StringAttr, unsigned>, StringAttr> closureClasses;
  llvm::StringMap<unsigned> symbolUses;
  /// Receives the notes of an error that has been reported before.
  Diagnostic repeated{};
};

/// Those that a function of the user's may have.
ArrayRef<StringRef> annotationsOfFunctions();
/// The parameters that its annotations add after those that are declared.
SmallVector<StringRef> addedParameters(const Node &function);

/// The declaration's parameter types as written, to tell overloads apart before instantiation.
std::string writtenSignature(const Node &method);
std::string writtenType(const Node &type);

} // namespace oblea::check
