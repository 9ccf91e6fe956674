// The loop of the REPL, over a terminal or over any other input.
#include "runtime/system/Utf8.h"
#include "tools/oblea/Commands.h"
#include "tools/oblea/Completion.h"
#include "tools/oblea/InputText.h"
#include "tools/oblea/Session.h"
#include "llvm/Support/BuryPointer.h"

#include <cstring>
#include <unistd.h>

namespace oblea::driver {
namespace {

using LineReader = llvm::function_ref<Line(bool continues)>;

/// A line too long for any source is cut short, and ends the input.
Line readPlainLine() {
  static bool ended = false;
  std::string text;
  while (!ended) {
    int next = std::getchar();
    if (next == '\n')
      return {Line::Text, StringRef(text).rtrim('\r').str()};
    if (next != EOF)
      text += static_cast<char>(next);
    ended = next == EOF || text.size() > largestSource;
  }
  return {text.empty() ? Line::End : Line::Text, text};
}

/// The part of an input's first line that is code, and so may go on in further lines.
StringRef codeIn(StringRef line) {
  auto [name, argument] = Session::splitCommand(line);
  if (!name.starts_with(":"))
    return line;
  const Session::Command *command = Session::findCommand(name);
  if (!command || !command->takesCode)
    return line.take_back(0);
  line = line.substr(argument.data() - line.data());
  return command->argument.starts_with("STAGE") ? line.substr(line.find_first_of(" \t")) : line;
}

/// What is unfinished when the lines end is returned as it is, for the parser to complain about.
Line readInput(LineReader readLine) {
  Line first = readLine(false);
  if (first.kind != Line::Text)
    return first;
  StringRef line = first.text;
  line.consume_front(rt::byteOrderMark);
  StringRef code = codeIn(line);
  InputText input;
  input.addLine(code);
  while (!input.isComplete()) {
    Line next = readLine(true);
    if (next.kind == Line::Cancelled)
      return next;
    if (next.kind == Line::End)
      break;
    input.addLine(next.text);
  }
  return {Line::Text, line.drop_back(code.size()).str() + input.take()};
}

void converse(Session &session, LineReader readLine) {
  while (!session.hasEnded()) {
    Line input = readInput(readLine);
    if (input.kind == Line::End)
      return;
    if (!StringRef(input.text).trim().empty())
      session.evaluate(input.text);
  }
}

} // namespace

int replCommand(const Invocation &invocation) {
  if (!openTarget(invocation))
    return exitRunTimeError;
  bool interactive = isatty(STDIN_FILENO);
  auto session = std::make_unique<Session>(invocation, interactive);
  if (interactive) {
    LineEditor editor([&](std::string_view line) { return complete(session->frontend(), line); });
    llvm::errs() << versionText() << "; :help lists the commands, and Ctrl-D leaves\n";
    converse(*session,
             [&](bool continues) { return editor.read(continues ? "  ...> " : "oblea> "); });
  } else {
    converse(*session, [](bool) { return readPlainLine(); });
  }
  int status = session->exitStatus();
  llvm::BuryPointer(std::move(session));
  if (!std::ferror(stdin))
    return status;
  llvm::errs() << "oblea: error: cannot read the input: " << std::strerror(errno) << '\n';
  return exitCompileError;
}

} // namespace oblea::driver
