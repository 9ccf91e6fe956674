// What the REPL does with an input, once it has one: code, and the commands that start with a
// colon.
#pragma once

#include "tools/oblea/CommandLine.h"
#include "tools/oblea/Report.h"

namespace oblea::driver {

class Session {
public:
  struct Command {
    StringRef name;
    StringRef argument;
    StringRef help;
    void (Session::*action)(StringRef argument);
    /// Whether the argument is code, which may span lines.
    bool takesCode = false;
  };
  static ArrayRef<Command> commands();
  /// By its name or its first letters, as in `:q`. Null if there is none.
  static const Command *findCommand(StringRef name);

  /// A session that is not `interactive` ends when it is interrupted.
  Session(const Invocation &invocation, bool interactive);

  /// Splits a command's line into its name and its argument.
  static std::pair<StringRef, StringRef> splitCommand(StringRef line);
  void evaluate(StringRef input);

  Frontend &frontend() { return engine.frontend(); }
  bool hasEnded() const { return ended; }
  /// What `System.exit` asked for; else, unless the session is interactive, that of the last error.
  int exitStatus() const { return status; }

private:
  void help(StringRef name);
  void type(StringRef expression);
  void emit(StringRef argument);
  void time(StringRef code);
  void explain(StringRef code);
  void load(StringRef path);
  void quit(StringRef);

  const ast::Node *parse(StringRef code);
  void runCode(StringRef code);
  void runTree(const ast::Node *root, ArrayRef<std::string> earlierReadings = {});
  bool declare(const ast::Node &root, ArrayRef<std::string> earlierReadings,
               mlir::StringAttr &script);
  void reportFailure(const rt::Error &error);
  void refuse(const Twine &message);
  void noteError(int exitStatus);

  Engine engine;
  bool interactive;
  bool timesEveryInput;
  bool ended = false;
  int status = exitSuccess;
  unsigned inputs = 0;
  unsigned accepted = 0;
  /// The names under which each file has been loaded.
  llvm::StringMap<std::vector<std::string>> readings;
};

} // namespace oblea::driver
