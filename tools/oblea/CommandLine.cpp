#include "tools/oblea/CommandLine.h"

#include "jit/cache/DiskCache.h"
#include "runtime/system/Guard.h"
#include "runtime/system/ThreadPool.h"
#include "runtime/tensor/Layout.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/MathExtras.h"
#include "llvm/Support/Path.h"

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>

namespace oblea::driver {
namespace {

using llvm::StringRef;

int parseThreads(const std::string &source, StringRef text) {
  int count = 0;
  if (text.getAsInteger(10, count) || count < 1 || count > rt::maxThreads)
    throw CLI::ValidationError(source, "'" + text.str() + "' is not a number from 1 to " +
                                           std::to_string(rt::maxThreads));
  return count;
}

llvm::SmallVector<int64_t, 6> parseShape(StringRef text) {
  // Leaves room for the size in bytes.
  constexpr int64_t mostElements = int64_t{1} << 56;
  auto refusal = [&](const std::string &why) {
    return CLI::ValidationError("--shapes", "'" + text.str() + "' " + why);
  };
  llvm::SmallVector<StringRef> extents;
  if (text != "()")
    text.split(extents, 'x');
  if (std::cmp_greater(extents.size(), rt::maxRank))
    throw refusal("has more than " + std::to_string(rt::maxRank) + " axes");
  llvm::SmallVector<int64_t, 6> shape;
  int64_t size = 1;
  for (StringRef written : extents) {
    int64_t &extent = shape.emplace_back();
    if (written.getAsInteger(10, extent) || extent < 0)
      throw refusal("is not a shape such as 3, 2x3 or ()");
    if (llvm::MulOverflow(size, std::max<int64_t>(extent, 1), size) || size > mostElements)
      throw refusal("has too many elements");
  }
  return shape;
}

/// An option with one value, which `use` receives each time that the option is given.
CLI::Option *addValue(CLI::App &command, const std::string &name, const std::string &placeholder,
                      const std::string &help,
                      const std::function<void(const std::string &)> &use) {
  auto useAll = [use](const CLI::results_t &values) {
    for (const std::string &value : values)
      use(value);
    return true;
  };
  return command.add_option(name, CLI::callback_t(useAll), help)
      ->type_name(placeholder)
      ->take_all();
}

void addSearchFolders(CLI::App &command, EngineOptions &engine) {
  addValue(command, "-I", "FOLDER", "Look for imports there too (repeatable)",
           [&](const std::string &folder) { engine.searchFolders.push_back(folder); })
      ->check(CLI::ExistingDirectory.description(""));
}

void addShapes(CLI::App &command, Invocation &invocation) {
  addValue(command, "--shapes", "2x3,3", "The shapes of that function's tensors",
           [&](const std::string &text) {
             llvm::SmallVector<StringRef> shapes;
             StringRef(text).split(shapes, ',');
             invocation.shapes.emplace();
             for (StringRef shape : shapes)
               invocation.shapes->push_back(parseShape(shape.trim()));
           });
}

void addCompilerOptions(CLI::App &command, Invocation &invocation) {
  static const std::map<std::string, bool FusionOptions::*> patterns = {
      {"elementwise", &FusionOptions::elementwise},
      {"reduction", &FusionOptions::reduction},
      {"row", &FusionOptions::row},
      {"epilogue", &FusionOptions::epilogue}};
  EngineOptions &engine = invocation.engine;
  addSearchFolders(command, engine);
  addValue(command, "--emit", "STAGE",
           "Print mlir, dag, fused, plan, kernels, llvm, asm or ptx as that stage is reached",
           [&](const std::string &name) { engine.emit = parseStage(name).value_or(Stage::None); })
      ->check(CLI::IsMember(stageNames()).description(""));
  addValue(command, "--fusion", "on|off",
           "With off, each primitive is a kernel; results do not change",
           [&](const std::string &state) {
             engine.fusion = state == "on" ? FusionOptions() : FusionOptions::off();
           })
      ->check(CLI::IsMember({"on", "off"}).description(""));
  addValue(command, "--no-fuse", "PATTERN",
           "Leave out elementwise, reduction, row or epilogue fusion (repeatable)",
           [&](const std::string &name) { engine.fusion.*patterns.at(name) = false; })
      ->check(CLI::IsMember(patterns).description(""));
  addValue(
      command, "--threads", "N", "Threads for kernels (default: OBLEA_THREADS, else all cores)",
      [&](const std::string &count) { invocation.threads = parseThreads("--threads", count); });
  addValue(
      command, "--tuning", "WHEN",
      "Optimize kernels first, later (the default) or never; results do not change",
      [&](const std::string &name) { engine.tuning = parseTuning(name).value_or(Tuning::Later); })
      ->check(CLI::IsMember({"first", "later", "never"}).description(""));
  addValue(command, "--cpu", "NAME", "Compile for this LLVM processor, such as haswell",
           [&](const std::string &name) { engine.cpu = name; });
  addValue(
      command, "--target", "cpu|cuda", "Where tensor operations run (default: cpu)",
      [&](const std::string &name) { engine.target = name == "cuda" ? Target::Cuda : Target::Cpu; })
      ->check(CLI::IsMember({"cpu", "cuda"}).description(""));
  addValue(command, "--gpu-arch", "sm_NN",
           "Write PTX for this GPU and later ones (default: sm_80, if the GPU allows)",
           [&](const std::string &name) { engine.gpuArchitecture = name; });
  command.add_flag_callback(
      "--no-cuda-graph", [&] { invocation.cudaGraphs = false; },
      "Launch a GPU's kernels one by one, on streams");
  command.add_flag_callback(
      "--time", [&] { invocation.time = true; }, "Report where the time went, on stderr");
}

CLI::App &addCommand(CLI::App &app, Invocation &invocation, Command which, const std::string &name,
                     const std::string &help) {
  CLI::App &command = *app.add_subcommand(name, help);
  command.callback([&invocation, which] { invocation.command = which; });
  return command;
}

void addEditing(CLI::App &app, Invocation &invocation) {
  CLI::App &fmt = addCommand(app, invocation, Command::Fmt, "fmt", "Give programs the one layout");
  fmt.add_option("FILE", invocation.files, "The programs, or - for stdin and stdout")
      ->type_name("")
      ->required();
  fmt.add_flag(
      "--check", invocation.onlyChecks,
      "Change nothing; list the files that would change, and exit with 1 if there are any");

  CLI::App &lsp = addCommand(app, invocation, Command::Lsp, "lsp",
                             "Serve an editor, with the Language Server Protocol");
  addSearchFolders(lsp, invocation.engine);
  lsp.add_flag("--stdio")->description("Use stdin and stdout, as it always does");
}

void addExport(CLI::App &app, Invocation &invocation) {
  CLI::App &command = addCommand(app, invocation, Command::Export, "export",
                                 "Compile one function to an object file and a C header");
  command.add_option("FILE", invocation.files, "The program")->type_name("")->expected(0, 1);
  addValue(command, "--entry", "NAME", "The static function",
           [&](const std::string &name) { invocation.entry = name; });
  addShapes(command, invocation);
  command.add_option("-o", invocation.output, "Write NAME.o and NAME.h")->type_name("NAME");
  addValue(command, "--with", "NAME=EXPRESSION",
           "The value to plan for, of a parameter that is no tensor (repeatable)",
           [&](const std::string &text) {
             auto [name, expression] = StringRef(text).split('=');
             if (expression.trim().empty())
               throw CLI::ValidationError("--with", "'" + text + "' is not as in steps=100");
             invocation.values[name.trim().str()] = expression;
           });
  addValue(command, "--cpu", "NAME", "Compile for this LLVM processor, such as haswell",
           [&](const std::string &name) { invocation.engine.cpu = name; });
  addSearchFolders(command, invocation.engine);
  command.add_flag("--print-runtime", invocation.printsRuntime,
                   "Only print the path of the library to link with");
}

void addCommands(CLI::App &app, Invocation &invocation) {
  auto setEntry = [&](const std::string &name) { invocation.entry = name; };

  auto addRunning = [&](Command which, const std::string &name, const std::string &help) -> auto & {
    CLI::App &command = addCommand(app, invocation, which, name, help);
    command
        .add_option_function<std::string>(
            "FILE", [&](const std::string &file) { invocation.files = {file}; }, "The program")
        ->type_name("")
        ->required();
    addValue(command, "--entry", "NAME", "Call this static function, and print its result",
             setEntry);
    addValue(command, "--print-slot", "K",
             "Print the final contents of a .uir program's buffer (repeatable)",
             [&](const std::string &slot) {
               if (StringRef(slot).getAsInteger(10, invocation.slots.emplace_back()) ||
                   invocation.slots.back() < 0)
                 throw CLI::ValidationError("--print-slot",
                                            "'" + slot + "' is not a slot's number");
             });
    addCompilerOptions(command, invocation);
    command.footer("What follows -- goes to the program, as System.args().");
    return command;
  };
  addRunning(Command::Run, "run", "Compile and run a program");
  CLI::App &explain =
      addRunning(Command::Explain, "explain",
                 "Run a program, or read a saved .json report, and describe each plan");
  explain
      .add_flag("--dot", invocation.dot,
                "Draw the plans for Graphviz; the program prints to stderr")
      ->excludes(explain.add_flag("--json", invocation.json,
                                  "Write the whole plans; the program prints to stderr"));

  CLI::App &check = addCommand(app, invocation, Command::Check, "check",
                               "Report compile errors without running anything");
  check.add_option("FILE", invocation.files, "The programs")->type_name("")->required();
  check.add_flag("--json", invocation.json, "Print the errors on stdout, as a JSON array");
  addValue(check, "--entry", "NAME", "The function that --emit lowers", setEntry);
  addShapes(check, invocation);
  addCompilerOptions(check, invocation);

  addCompilerOptions(
      addCommand(app, invocation, Command::Repl, "repl", "Work interactively (the default)"),
      invocation);

  addEditing(app, invocation);
  addExport(app, invocation);

  CLI::App &cache = *app.add_subcommand("cache", "Show or empty the cache of compiled code");
  cache.require_subcommand(1);
  cache.footer("OBLEA_CACHE_DIR sets its folder, and OBLEA_CACHE_SIZE its limit; 0 turns it off.");
  addCommand(cache, invocation, Command::CacheInfo, "info", "Show its folder, state and size");
  addCommand(cache, invocation, Command::CacheClear, "clear", "Remove the compiled code")
      .add_flag("--downloads", invocation.downloads, "Remove the downloaded files too");
}

void validateCheck(const Invocation &invocation) {
  if (!invocation.arguments.empty())
    throw CLI::ValidationError("check runs nothing, so it takes no arguments after --");
  if (!invocation.entry && invocation.shapes)
    throw CLI::ValidationError("--shapes needs --entry NAME");
  if (!invocation.entry && invocation.engine.emit > Stage::Mlir &&
      !std::ranges::all_of(invocation.files, isUirFile))
    throw CLI::ValidationError(
        "this stage belongs to one function: add --entry NAME, and --shapes for its tensors");
  if (invocation.entry && invocation.files.size() > 1)
    throw CLI::ValidationError("--entry takes one file");
  if (invocation.json && invocation.engine.emit != Stage::None)
    throw CLI::ValidationError("--json and --emit cannot share the output");
}

void validateExport(const Invocation &invocation) {
  if (invocation.printsRuntime)
    return;
  if (invocation.files.size() != 1 || invocation.files[0].empty() || !invocation.entry ||
      invocation.output.empty())
    throw CLI::ValidationError("export needs a FILE, --entry NAME and -o NAME");
  StringRef name = llvm::sys::path::filename(invocation.output);
  if (!llvm::isAlpha(name.front()) ||
      !llvm::all_of(name, [](char letter) { return llvm::isAlnum(letter) || letter == '_'; }))
    throw CLI::ValidationError("-o", "'" + name.str() +
                                         "' starts the names in C, so it is a letter and then "
                                         "letters, digits or _, with no extension");
}

void validateUir(const Invocation &invocation) {
  bool isUir = std::ranges::any_of(invocation.files, isUirFile);
  if (!isUir && !invocation.slots.empty())
    throw CLI::ValidationError("--print-slot needs a .uir file");
  if (isUir && (invocation.entry || !invocation.arguments.empty()))
    throw CLI::ValidationError("a .uir program takes no --entry, and no arguments after --");
}

void readEnvironment(Invocation &invocation) {
  if (StringRef threads = std::getenv("OBLEA_THREADS"); !invocation.threads && !threads.empty())
    invocation.threads = parseThreads("OBLEA_THREADS", threads);
  if (StringRef size = std::getenv("OBLEA_CACHE_SIZE"); !size.empty() && !parseCacheSize(size))
    throw CLI::ValidationError("OBLEA_CACHE_SIZE",
                               "'" + size.str() + "' is not a size such as 0, 500M or 2G");
  if (StringRef guard = std::getenv("OBLEA_GUARD"); !rt::parseGuardMode(guard))
    throw CLI::ValidationError("OBLEA_GUARD", "'" + guard.str() + "' is not end, start or 0");
  invocation.engine.verify = environmentAsksToVerify();
  if (StringRef tuning = std::getenv("OBLEA_TUNING"); !tuning.empty() && !parseTuning(tuning))
    throw CLI::ValidationError("OBLEA_TUNING",
                               "'" + tuning.str() + "' is not first, later or never");
}

} // namespace

const std::vector<std::string> &stageNames() {
  static const std::vector<std::string> names = {"mlir",    "dag",  "fused", "plan",
                                                 "kernels", "llvm", "asm",   "ptx"};
  return names;
}

std::optional<Stage> parseStage(std::string_view name) {
  auto found = std::ranges::find(stageNames(), name);
  if (found == stageNames().end())
    return std::nullopt;
  return static_cast<Stage>(static_cast<int>(Stage::Mlir) + (found - stageNames().begin()));
}

std::string versionText() { return "oblea " OBLEA_VERSION; }

std::variant<Invocation, int> parseCommandLine(int argc, const char *const *argv) {
  Invocation invocation;
  invocation.engine.tuning = tuningFromEnvironment();
  const char *const *separator = std::find(argv, argv + argc, StringRef("--"));
  if (separator != argv + argc)
    invocation.arguments.assign(separator + 1, argv + argc);

  CLI::App app("Oblea, a tensor language that fuses and differentiates.", "oblea");
  app.set_version_flag("--version", versionText());
  app.require_subcommand(0, 1);
  addCompilerOptions(app, invocation);
  addCommands(app, invocation);
  try {
    app.parse(static_cast<int>(separator - argv), argv);
    if (invocation.command == Command::Check)
      validateCheck(invocation);
    if (invocation.command == Command::Export)
      validateExport(invocation);
    validateUir(invocation);
    readEnvironment(invocation);
    return invocation;
  } catch (const CLI::Success &request) {
    return app.exit(request);
  } catch (const CLI::ParseError &error) {
    std::string command =
        app.get_subcommands().empty() ? "" : app.get_subcommands()[0]->get_name() + " ";
    llvm::errs() << "oblea: error: " << error.what() << '\n';
    if (dynamic_cast<const CLI::ExtrasError *>(&error) &&
        (command.empty() || command == "run " || command == "explain " || command == "repl "))
      llvm::errs() << "  note: a program runs with 'oblea run FILE [-- ARGS]'\n";
    llvm::errs() << "  note: see 'oblea " << command << "--help'\n";
    return exitCompileError;
  }
}

} // namespace oblea::driver
