#include "tools/oblea/Session.h"

#include "frontend/Diagnostics.h"
#include "jit/engine/PlanCompiler.h"
#include "tools/oblea/Commands.h"
#include "tools/oblea/InputText.h"
#include "tools/oblea/Interrupts.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Format.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Support/SaveAndRestore.h"

namespace oblea::driver {
namespace {

/// The code of each input takes memory mappings, of which a process may have only so many.
constexpr unsigned inputsBetweenCleanups = 2048;

std::pair<StringRef, StringRef> splitWord(StringRef text) {
  StringRef word = text.take_until(llvm::isSpace);
  return {word, text.drop_front(word.size()).trim()};
}

} // namespace

ArrayRef<Session::Command> Session::commands() {
  static const Command table[] = {
      {":help", "[NAME]", "Show this list, or describe a function or a class", &Session::help},
      {":type", "EXPRESSION", "Show its type, without running it", &Session::type, true},
      {":emit", "STAGE [CODE]",
       "Print mlir, dag, fused, plan, kernels, llvm, asm or ptx for CODE, or until ':emit off'",
       &Session::emit, true},
      {":time", "[CODE]", "Time CODE, or switch the timing of every input on and off",
       &Session::time, true},
      {":explain", "CODE",
       "Run CODE, and describe the plans of the transformed functions that it calls",
       &Session::explain, true},
      {":load", "FILE", "Run a file as if it were typed here", &Session::load},
      {":quit", "", "Leave, as Ctrl-D does", &Session::quit}};
  return table;
}

const Session::Command *Session::findCommand(StringRef name) {
  const auto *found = llvm::find_if(
      commands(), [&](const Command &command) { return command.name.starts_with(name); });
  return name.size() > 1 && found != commands().end() ? found : nullptr;
}

std::pair<StringRef, StringRef> Session::splitCommand(StringRef line) {
  return splitWord(line.trim());
}

Session::Session(const Invocation &invocation, bool interactive)
    : engine(invocation.engine), interactive(interactive), timesEveryInput(invocation.time) {}

void Session::evaluate(StringRef input) {
  InterruptScope interrupts(interactive ? InterruptScope::RepeatIsIgnored
                                        : InterruptScope::RepeatEndsProcess);
  auto [name, argument] = splitCommand(input);
  const Command *command = findCommand(name);
  if (!name.starts_with(":"))
    runCode(input);
  else if (!command)
    refuse("there is no command '" + name + "'; :help lists them");
  else if (command->argument.empty() && !argument.empty())
    refuse(command->name + " takes no argument");
  else if (argument.empty() && !command->argument.empty() && !command->argument.starts_with("["))
    refuse("write " + command->name + " " + command->argument);
  else
    (this->*command->action)(argument);
  if (!finishOutput()) {
    status = exitRunTimeError;
    ended = true;
  }
}

void Session::help(StringRef name) {
  if (!name.empty()) {
    std::string text = engine.frontend().help(name);
    if (text.empty())
      return refuse("nothing is named '" + name + "'; :help Tensor lists the tensor functions");
    standardOutput() << text;
    return;
  }
  standardOutput()
      << "Type statements, functions, classes or imports; an expression shows its value.\n"
         "The last value stays in _. "
         "Tab completes names, and Ctrl-C drops the input or stops\nthe computation.\n\n";
  for (const Command &command : commands())
    standardOutput() << "  "
                     << llvm::left_justify((command.name + " " + command.argument).str(), 20)
                     << command.help << '\n';
}

void Session::type(StringRef expression) {
  const ast::Node *root = parse(expression);
  if (!root)
    return runTree(root);
  auto isEmptyStatement = [](const ast::Node &item) {
    return item.is(ast::Kind::List) && item.empty();
  };
  if (root->empty() || (*root)[0].kind < ast::Kind::Integer ||
      !llvm::all_of(llvm::drop_begin(*root), isEmptyStatement))
    return refuse(":type takes one expression");
  llvm::SaveAndRestore quiet(engine.options().emit, Stage::None);
  Type found = engine.frontend().typeOf((*root)[0]);
  if (engine.finishChecking() && found) {
    standardOutput() << ir::spell(found) << '\n';
    return;
  }
  printErrors(engine);
  engine.frontend().rejectInput();
  noteError(exitCompileError);
}

void Session::emit(StringRef argument) {
  auto [name, code] = splitWord(argument);
  std::optional<Stage> stage = name == "off" ? Stage::None : parseStage(name);
  if (!stage)
    return refuse("'" + name + "' is no stage; choose " + llvm::join(stageNames(), ", ") +
                  " or off");
  Stage before = std::exchange(engine.options().emit, *stage);
  // What is compiled already would not reach the stage again.
  if (*stage > Stage::Mlir)
    engine.forgetCode();
  if (*stage > Stage::Plan)
    engine.plans().forgetKernels();
  if (code.empty())
    return;
  runCode(code);
  engine.options().emit = before;
}

void Session::time(StringRef code) {
  if (code.empty()) {
    timesEveryInput = !timesEveryInput;
    standardOutput() << "timing is " << (timesEveryInput ? "on" : "off") << '\n';
    return;
  }
  llvm::SaveAndRestore timed(timesEveryInput, true);
  runCode(code);
}

void Session::explain(StringRef code) {
  // A plan that exists already would not be described.
  engine.forgetCode();
  llvm::SaveAndRestore explaining(engine.options().explain, true);
  runCode(code);
  writeText(takeReports(engine), standardOutput());
  engine.forgetCode();
}

void Session::load(StringRef path) {
  if (path.size() > 1 && path.front() == '"' && path.back() == '"')
    path = path.drop_front().drop_back();
  llvm::SmallString<128> expanded;
  llvm::sys::fs::expand_tilde(path, expanded);
  path = expanded;
  // Each reading has a name of its own, under which its code keeps its text and can be replaced.
  std::vector<std::string> earlier = readings.lookup(path);
  std::string name =
      earlier.empty() ? path.str() : (path + " (" + Twine(earlier.size() + 1) + ")").str();
  llvm::sys::fs::file_status file;
  std::error_code problem = llvm::sys::fs::status(path, file);
  if (!problem && !llvm::sys::fs::is_regular_file(file))
    return refuse("'" + path + "' is not a file");
  auto text = problem ? problem
                      : llvm::MemoryBuffer::getFileSlice(
                            path, std::min(file.getSize(), largestSource + 1), 0, true);
  if (!text)
    return refuse("cannot read '" + path + "': " + text.getError().message());
  readings[path].push_back(name);
  Stopwatch stopwatch(engine.timings());
  runTree(engine.sources().parseText(name, (*text)->getBuffer().str(), engine.errors()), earlier);
  if (timesEveryInput)
    stopwatch.report(engine.timings());
}

void Session::quit(StringRef) { ended = true; }

const ast::Node *Session::parse(StringRef code) {
  Timings::Scope scope(engine.timings(), Timings::Check);
  const ast::Node *root = parseInput(engine.sources(), "<input " + std::to_string(++inputs) + ">",
                                     code.str(), engine.errors());
  if (!root && code.ltrim().take_while(llvm::isAlnum) == "else")
    engine.errors().front().note(
        "an 'if' runs as soon as it is complete; put 'else' on the line where it ends");
  return root;
}

void Session::runCode(StringRef code) {
  Stopwatch stopwatch(engine.timings());
  runTree(parse(code));
  if (timesEveryInput)
    stopwatch.report(engine.timings());
}

/// A null `root` stands for text that did not parse.
void Session::runTree(const ast::Node *root, ArrayRef<std::string> earlierReadings) {
  mlir::StringAttr script;
  if (!root || !declare(*root, earlierReadings, script)) {
    printErrors(engine);
    return noteError(exitCompileError);
  }
  if (script && !engine.run(script))
    reportFailure(rt::pendingError());
  for (mlir::StringAttr gone : engine.frontend().settleVariables(
           [&](mlir::StringAttr home) { return engine.hasStatics(home); }))
    engine.releaseStatics(gone);
}

/// If the input has errors, the session stays as it was.
bool Session::declare(const ast::Node &root, ArrayRef<std::string> earlierReadings,
                      mlir::StringAttr &script) {
  Timings::Scope scope(engine.timings(), Timings::Check);
  auto holdsObject = [&](mlir::StringAttr of, size_t field) {
    return engine.holdsObject(of, field);
  };
  script = engine.frontend().addInput(root, {holdsObject, earlierReadings});
  if (!engine.finishChecking()) {
    engine.frontend().rejectInput();
    return false;
  }
  // Accepting checks earlier code against the new definitions. What it finds stops nothing.
  bool changedCode = engine.frontend().acceptInput();
  {
    llvm::SaveAndRestore quiet(engine.options().emit, Stage::None);
    engine.finishChecking();
  }
  printErrors(engine, Severity::Warning);
  if (changedCode || ++accepted % inputsBetweenCleanups == 0)
    engine.forgetCode();
  return true;
}

void Session::reportFailure(const rt::Error &error) {
  if (error.code == rt::ErrorCode::Exit) {
    status = error.exitStatus;
    ended = true;
    return;
  }
  bool interrupted = error.code == rt::ErrorCode::Interrupted;
  // The terminal has echoed ^C.
  if (interrupted && interactive)
    llvm::errs() << '\n';
  printDiagnostic(engine.sources(), diagnose(error));
  noteError(exitRunTimeError);
  ended = interrupted && !interactive;
}

void Session::refuse(const Twine &message) {
  llvm::errs() << "error: " << message << '\n';
  noteError(exitCompileError);
}

void Session::noteError(int exitStatus) {
  if (!interactive)
    status = exitStatus;
}

} // namespace oblea::driver
