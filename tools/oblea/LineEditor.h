// Reads lines from a terminal, with editing, history and completion.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

namespace oblea::driver {

struct Line {
  enum Kind : uint8_t { Text, Cancelled, End } kind = Text;
  /// Without its line ending.
  std::string text;
};

struct Completion {
  /// How many bytes before the cursor belong to the word.
  size_t typed = 0;
  /// Whole words, sorted, all of which start with what was typed.
  std::vector<std::string> words;
};

/// There may be one at a time, since it handles the process's signals.
class LineEditor {
public:
  /// Receives the line up to the cursor.
  using Completer = std::function<Completion(std::string_view)>;

  explicit LineEditor(Completer completer);
  ~LineEditor();

  Line read(const std::string &prompt);

private:
  struct State;
  std::unique_ptr<State> state;
};

} // namespace oblea::driver
