#include "tools/oblea/Completion.h"

#include "tools/oblea/Session.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"

namespace oblea::driver {
namespace {

using Words = std::vector<std::string>;

Completion matching(StringRef typed, Words words) {
  llvm::erase_if(words, [&](StringRef word) { return !word.starts_with(typed); });
  llvm::sort(words);
  words.erase(llvm::unique(words), words.end());
  return {typed.size(), std::move(words)};
}

bool isNamePart(char c) { return llvm::isAlnum(c) || c == '_' || c == '$' || !llvm::isASCII(c); }

StringRef takeLastName(StringRef &text) {
  size_t start = text.size();
  while (start > 0 && isNamePart(text[start - 1]))
    --start;
  return std::exchange(text, text.take_front(start)).drop_front(start);
}

Completion completeCode(Frontend &frontend, StringRef line) {
  StringRef typed = takeLastName(line);
  if (line.ends_with("@"))
    return matching(typed, {"Fuse", "Grad", "GradAll", "Jit", "Vmap", "Jvp", "Vjp", "Jacobian",
                            "Hessian", "Pullback", "Recompute", "NoGrad", "Frozen", "Override"});
  SmallVector<StringRef> path;
  while (line.consume_back(".") || line.consume_back("::"))
    path.insert(path.begin(), takeLastName(line));
  Words words = frontend.completions(path);
  if (path.empty())
    words.insert(words.end(),
                 {"assert", "break",  "class", "continue",   "else",   "extends",   "false",
                  "final",  "for",    "heap",  "implements", "import", "interface", "null",
                  "return", "static", "true",  "var",        "void",   "while"});
  return matching(typed, std::move(words));
}

Completion completeFile(StringRef path) {
  StringRef typed = path.substr(path.rfind('/') + 1);
  llvm::SmallString<128> folder;
  llvm::sys::fs::expand_tilde(path.size() > typed.size() ? path.drop_back(typed.size()) : ".",
                              folder);
  Words words;
  std::error_code problem;
  for (llvm::sys::fs::directory_iterator entry(folder, problem), end; !problem && entry != end;
       entry.increment(problem)) {
    StringRef name = llvm::sys::path::filename(entry->path());
    if (name.starts_with(".") && typed.empty())
      continue;
    if (llvm::sys::fs::is_directory(entry->path()))
      words.push_back(name.str() + "/");
    else if (name.ends_with(".oblea") || name.ends_with(".cajeta"))
      words.push_back(name.str());
  }
  return matching(typed, std::move(words));
}

} // namespace

Completion complete(Frontend &frontend, StringRef line) {
  line = line.ltrim();
  if (!line.starts_with(":"))
    return completeCode(frontend, line);
  StringRef name = line.take_until(llvm::isSpace);
  StringRef argument = line.drop_front(name.size()).ltrim();
  Words words;
  if (name == line) {
    for (const Session::Command &command : Session::commands())
      words.push_back(command.name.str());
    return matching(name, std::move(words));
  }
  const Session::Command *command = Session::findCommand(name);
  if (command && command->name == ":load")
    return completeFile(argument);
  if (command && command->name == ":emit" && !argument.contains(' ')) {
    words = stageNames();
    words.emplace_back("off");
    return matching(argument, std::move(words));
  }
  return command && command->takesCode ? completeCode(frontend, argument) : Completion();
}

} // namespace oblea::driver
