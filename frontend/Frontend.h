// From source text to a module of host ops.
#pragma once

#include "frontend/Sources.h"
#include "frontend/Survey.h"
#include "mlir-dialects/Dialect.h"

namespace oblea {

class Frontend {
public:
  /// Every method appends what it finds wrong to `errors`.
  Frontend(mlir::MLIRContext &context, Sources &sources, std::span<const ast::LibraryFile> library,
           std::vector<std::string> searchFolders, Diagnostics &errors);
  ~Frontend();

  mlir::ModuleOp module();
  mlir::SymbolTable &symbols();

  /// Checks a program and all that it imports. `text` stands in for the file.
  void loadProgram(const std::string &path, std::optional<std::string> text = std::nullopt);
  /// Before that: a text whose declarations the program sees, unless it or a later such text has
  /// others of their names. They are checked only where they are used, and its statements are not.
  void addEarlierText(std::string name, std::string text);
  /// For an editor, which has parsed the file itself. The tree must outlive this object.
  void loadForEditor(const ast::Node &root);
  Survey survey(const ast::Node &root);

  /// These give a function without parameters or result: one that runs the program's statements or
  /// its `main`, and one that calls the named function and prints its result. Null after an error.
  mlir::StringAttr mainEntry();
  mlir::StringAttr namedEntry(StringRef name);

  /// A static function, as `f`, `C.f` or `package.C.f`; type parameters become float32.
  mlir::StringAttr findFunction(StringRef name);
  /// The names of the parameters of the function that it has found last.
  std::vector<std::string> parametersOfFound() const;

  /// A name by which an embedder may ask for a function of the program's own file.
  struct Export {
    /// `f` or `C.f`; for one of several overloads, `f(int32, String)`.
    std::string name;
    /// Null if it cannot be called, and then `refusal` says why.
    mlir::StringAttr symbol;
    Diagnostic refusal;
    /// As its callers see it. An instance method takes its object first.
    mlir::FunctionType type;
    /// Not so an instance method, or one overload.
    bool isListed = true;
    std::string doc;
    std::vector<std::string> parameters;
    /// Entry n calls it with the fields of its one parameter, and n default values.
    std::vector<mlir::StringAttr> entries;
  };
  /// Sorted by name.
  std::vector<Export> exports();
  /// The names of its classes that have instances.
  std::vector<std::string> classNames();

  // These add code to a program that has been checked. With `owner`, the symbol of a class, `name`
  // is an instance method's. Without, it is that of one of `exports` or of `classNames`.

  /// The overloads that are public and not generic.
  std::vector<Export> overloads(mlir::StringAttr owner, StringRef name);
  /// The generic one that fits the arguments, which are written like parameters: `int32 _, float
  /// rate`. One named `_` is positional. `int` and `float` stand for plain numbers, `void` for
  /// null.
  Export instantiate(mlir::StringAttr owner, StringRef name, StringRef arguments);
  /// The last of some further functions, which see all that the program's file does.
  Export define(StringRef text);
  /// Forgets what the last of those calls has added, since it has errors.
  void forgetAdded();
  /// The public instance methods of a class.
  std::vector<std::string> methodNames(mlir::StringAttr owner);
  /// Its `ast::Flag`s.
  unsigned modifiersOfField(mlir::StringAttr owner, size_t field);

  /// `Class.field` for a static field of the user's that is no final scalar or string, or else
  /// nothing. `statics` is the class of its holder.
  std::string variableAmong(ir::ClassOp statics);

  /// The path under its search folder and the text of each imported file of the user's.
  std::vector<std::pair<std::string, std::string>> imports();

  /// Whether a static field, given by its class and index, holds an object.
  using HoldsObject = llvm::function_ref<bool(mlir::StringAttr, size_t)>;
  struct InputContext {
    HoldsObject holdsObject;
    /// The names under which the input's file was read before. What those declared goes.
    ArrayRef<std::string> earlierReadings;
  };
  /// One input of an interactive session. Until it is accepted, it can be taken back. Gives the
  /// function that runs its statements, if it has any.
  mlir::StringAttr addInput(const ast::Node &root, const InputContext &context = {});
  void rejectInput();
  /// Returns whether that changed existing code. The errors are what no longer fits.
  bool acceptInput();
  /// Takes back the input's variables that it never got to initialize. Returns the classes of the
  /// variables that are gone for good.
  std::vector<mlir::StringAttr>
  settleVariables(llvm::function_ref<bool(mlir::StringAttr)> isInitialized);
  /// Null after an error.
  Type typeOf(const ast::Node &expression);
  /// The declarations of a name such as `sum`, `Tensor.sum` or `Linear`, with their comments.
  /// Empty if there are none.
  std::string help(StringRef name);
  /// The names that can follow `path` and a dot or, for an empty path, start an expression.
  std::vector<std::string> completions(ArrayRef<StringRef> path);

private:
  struct State;

  void load(const ast::Node &root);

  std::unique_ptr<check::Program> program;
  std::unique_ptr<State> state;
};

} // namespace oblea
