#include "tools/oblea/LineEditor.h"

#include "runtime/system/Utf8.h"
#include "llvm/ADT/StringRef.h"
#include "llvm/Support/ConvertUTF.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Unicode.h"

#include <array>
#include <clocale>
#include <csignal>
#include <cwchar>
#include <fcntl.h>
#include <histedit.h>
#include <langinfo.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <termios.h>
#include <unistd.h>

namespace oblea::driver {
namespace {

using llvm::StringRef;
using HistoryList = std::unique_ptr<History, void (*)(History *)>;

constexpr int historyLength = 1000;

/// A signal may arrive on any thread, so its handler passes it to the reader through this pipe.
std::array<int, 2> signalPipe = {-1, -1};

void passOn(int signal) {
  int savedErrno = errno;
  auto number = static_cast<char>(signal);
  [[maybe_unused]] ssize_t written = write(signalPipe[1], &number, 1);
  errno = savedErrno;
}

/// Zero if none is waiting.
int nextSignal() {
  char number = 0;
  return read(signalPipe[0], &number, 1) == 1 ? number : 0;
}

/// Creates its folder. Empty if there is no place for it.
std::string findHistoryFile() {
  StringRef state = std::getenv("XDG_STATE_HOME");
  StringRef home = std::getenv("HOME");
  if (!state.starts_with("/") && home.empty())
    return "";
  std::string folder =
      (state.starts_with("/") ? state.str() : home.str() + "/.local/state") + "/oblea";
  return llvm::sys::fs::create_directories(folder, true, llvm::sys::fs::owner_all)
             ? ""
             : folder + "/history";
}

HistoryList loadHistory(const std::string &path) {
  HistoryList list(history_init(), history_end);
  HistEvent event;
  history(list.get(), &event, H_SETSIZE, historyLength);
  history(list.get(), &event, H_SETUNIQUE, 1);
  history(list.get(), &event, H_LOAD, path.c_str());
  return list;
}

/// Ends at a whole character.
StringRef commonPrefix(StringRef first, StringRef last) {
  size_t length = std::ranges::mismatch(first, last).in1 - first.begin();
  while (length > 0 && length < first.size() && !rt::startsCodePoint(first[length]))
    --length;
  return first.take_front(length);
}

void printColumns(const std::vector<std::string> &words, std::FILE *out) {
  auto widthOf = [](StringRef word) {
    return std::max(llvm::sys::unicode::columnWidthUTF8(word), 0);
  };
  int width = 0;
  for (const std::string &word : words)
    width = std::max(width, widthOf(word) + 2);
  winsize size{};
  ioctl(fileno(out), TIOCGWINSZ, &size);
  size_t columns = std::max((size.ws_col ? size.ws_col : 80) / width, 1);
  size_t rows = (words.size() + columns - 1) / columns;
  std::fputc('\n', out);
  for (size_t row = 0; row < rows; ++row) {
    for (size_t i = row; i < words.size(); i += rows)
      std::fprintf(out, "%s%*s", words[i].c_str(),
                   i + rows < words.size() ? width - widthOf(words[i]) : 0, "");
    std::fputc('\n', out);
  }
}

} // namespace

struct LineEditor::State {
  Completer completer;
  /// The prompt stays on the terminal when the output is redirected.
  std::FILE *out = isatty(STDOUT_FILENO) ? stdout : stderr;
  std::string historyFile = findHistoryFile();
  HistoryList entries = loadHistory(historyFile);
  std::unique_ptr<EditLine, void (*)(EditLine *)> editor{nullptr, el_end};
  std::string prompt;
  bool cancelled = false;

  static State &of(EditLine *editor) {
    void *state = nullptr;
    el_get(editor, EL_CLIENTDATA, &state);
    return *static_cast<State *>(state);
  }

  static char *promptOf(EditLine *editor) { return of(editor).prompt.data(); }

  /// Returns false if Ctrl-C came first.
  bool waitForKey() {
    termios editing{};
    tcgetattr(STDIN_FILENO, &editing);
    while (true) {
      std::fflush(out);
      std::array<pollfd, 2> sources = {{{STDIN_FILENO, POLLIN, 0}, {signalPipe[0], POLLIN, 0}}};
      if (poll(sources.data(), sources.size(), -1) < 0 && errno == EINTR)
        continue;
      int signal = nextSignal();
      if (signal == 0 || signal == SIGINT) {
        cancelled = signal == SIGINT;
        return !cancelled;
      }
      // The shell resets the terminal while we are stopped.
      if (signal == SIGCONT)
        tcsetattr(STDIN_FILENO, TCSADRAIN, &editing);
      el_resize(editor.get());
      if (signal == SIGCONT)
        el_set(editor.get(), EL_REFRESH);
    }
  }

  /// Drops bytes that are no character.
  static int readCharacter(EditLine *editor, wchar_t *character) {
    std::mbstate_t shift{};
    while (true) {
      char byte = 0;
      if (!of(editor).waitForKey() || ::read(STDIN_FILENO, &byte, 1) != 1)
        return 0;
      size_t outcome = std::mbrtowc(character, &byte, 1, &shift);
      if (outcome == static_cast<size_t>(-1)) {
        shift = {};
        outcome = std::mbrtowc(character, &byte, 1, &shift);
      }
      if (outcome <= 1)
        return 1;
      if (outcome == static_cast<size_t>(-1))
        shift = {};
    }
  }

  static unsigned char complete(EditLine *editor, int) {
    const LineInfo &line = *el_line(editor);
    StringRef before(line.buffer, line.cursor - line.buffer);
    // A tab that indents, or that is part of pasted text, is white space.
    pollfd input{STDIN_FILENO, POLLIN, 0};
    if (before.trim().empty() || (before.ends_with(";") && poll(&input, 1, 0) > 0)) {
      el_insertstr(editor, "    ");
      return CC_REFRESH;
    }
    Completion found = of(editor).completer(before);
    if (found.words.empty())
      return CC_REFRESH_BEEP;
    StringRef addition = commonPrefix(found.words.front(), found.words.back()).substr(found.typed);
    if (!addition.empty() || found.words.size() == 1) {
      el_insertstr(editor, addition.str().c_str());
      return CC_REFRESH;
    }
    printColumns(found.words, of(editor).out);
    return CC_REDISPLAY;
  }

  /// Adds to the file as it is now, so that sessions side by side keep each other's lines.
  void remember(const std::string &text) const {
    HistEvent event;
    history(entries.get(), &event, H_ENTER, text.c_str());
    if (historyFile.empty())
      return;
    HistoryList saved = loadHistory(historyFile);
    history(saved.get(), &event, H_ENTER, text.c_str());
    history(saved.get(), &event, H_SAVE, historyFile.c_str());
  }
};

LineEditor::LineEditor(Completer completer) {
  // Source text is UTF-8, whatever the user's locale.
  if (!std::setlocale(LC_CTYPE, "") || StringRef(nl_langinfo(CODESET)) != "UTF-8")
    std::setlocale(LC_CTYPE, "C.UTF-8");
  state = std::make_unique<State>(State{std::move(completer)});
  state->editor.reset(el_init("oblea", stdin, state->out, stderr));
  EditLine *editor = state->editor.get();
  el_set(editor, EL_CLIENTDATA, state.get());
  el_set(editor, EL_PROMPT, State::promptOf);
  el_set(editor, EL_EDITOR, "emacs");
  el_set(editor, EL_HIST, history, state->entries.get());
  el_wset(editor, EL_GETCFN, State::readCharacter);
  el_set(editor, EL_ADDFN, "complete", "Complete the name before the cursor", State::complete);
  constexpr std::pair<const char *, const char *> keys[] = {{"^I", "complete"},
                                                            {"^R", "em-inc-search-prev"},
                                                            {"^W", "ed-delete-prev-word"},
                                                            {"\\e[3~", "ed-delete-next-char"},
                                                            {"\\e[1~", "ed-move-to-beg"},
                                                            {"\\e[4~", "ed-move-to-end"},
                                                            {"\\e[1;5C", "em-next-word"},
                                                            {"\\e[1;5D", "ed-prev-word"}};
  for (auto [key, action] : keys)
    el_set(editor, EL_BIND, key, action, nullptr);
  el_source(editor, nullptr);

  if (pipe2(signalPipe.data(), O_NONBLOCK | O_CLOEXEC) == 0)
    for (int signal : {SIGINT, SIGWINCH, SIGCONT})
      std::signal(signal, passOn);
}

LineEditor::~LineEditor() {
  for (int signal : {SIGINT, SIGWINCH, SIGCONT})
    std::signal(signal, SIG_DFL);
  for (int &end : signalPipe)
    close(std::exchange(end, -1));
}

Line LineEditor::read(const std::string &prompt) {
  // Signals from before the prompt are stale, apart from the size that the window now has.
  while (int signal = nextSignal())
    if (signal != SIGINT)
      el_resize(state->editor.get());
  state->prompt = prompt;
  state->cancelled = false;
  // Editing starts before the prompt shows, so that no key that answers it is echoed twice.
  el_set(state->editor.get(), EL_PREP_TERM, 1);
  int length = 0;
  const wchar_t *wide = el_wgets(state->editor.get(), &length);
  el_set(state->editor.get(), EL_PREP_TERM, 0);
  if (!wide || length <= 0 || state->cancelled) {
    std::fputs(state->cancelled ? "^C\n" : "\n", state->out);
    return {state->cancelled ? Line::Cancelled : Line::End};
  }
  std::string text;
  llvm::convertWideToUTF8(std::wstring(wide, length), text);
  text = StringRef(text).rtrim("\r\n").str();
  if (!StringRef(text).trim().empty())
    state->remember(text);
  return {Line::Text, text};
}

} // namespace oblea::driver
