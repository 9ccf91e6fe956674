// One version of a document, checked as far as it parses. Nothing of the program runs.
#pragma once

#include "frontend/syntax/Mending.h"
#include "jit/engine/Engine.h"
#include "tools/oblea/lsp/Text.h"

namespace oblea::driver::lsp {

inline Place startOf(const ast::Word &word) { return {word.range.line, word.range.column}; }
inline Place endOf(const ast::Word &word) { return {word.range.endLine, word.range.endColumn}; }

class Analysis {
public:
  using UnsavedText = decltype(Sources::unsavedText);
  Analysis(const std::string &path, std::string text, std::vector<std::string> searchFolders,
           const UnsavedText &unsaved);

  /// Less those that may follow from a statement that was left out.
  const Diagnostics &errors() const { return found; }
  /// The paths of the files that it has read.
  const std::vector<std::string> &imports() const { return read; }
  /// The last has no text. There are none if the text cannot be read.
  ArrayRef<ast::Word> words() const { return mended.words; }
  /// How many words start before the place.
  size_t wordsBefore(Place place) const;
  /// From the first modifier of a declaration to its end, given where its name starts.
  std::pair<Place, Place> extentOf(const ast::Node &declaration) const;
  const ast::Node &root() const { return mended.tree->root; }
  const Survey &survey();

private:
  void addSoundErrors();

  ast::Mended mended;
  std::unique_ptr<Engine> engine;
  Diagnostics found;
  std::vector<std::string> read;
  std::optional<Survey> surveyed;
};

} // namespace oblea::driver::lsp
