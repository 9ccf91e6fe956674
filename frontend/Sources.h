// The text of the files in use, and their syntax trees.
#pragma once

#include "frontend/syntax/Parser.h"
#include "llvm/Support/ErrorOr.h"

#include <functional>
#include <map>

namespace oblea {

constexpr size_t largestSource = size_t{16} << 20;
/// What messages call the function of a file's top-level statements.
constexpr const char *scriptName = "the script";
/// And the text of `Frontend::define`.
constexpr const char *definitionName = "<definition>";

/// Reads pipes too. Stops once it has more than `limit` bytes, which is for the caller to refuse.
llvm::ErrorOr<std::string> readText(const std::string &path, size_t limit);

class Sources {
public:
  /// These return null after reporting an error. The tree lives as long as this object.
  const ast::Node *parseFile(const std::string &path, Diagnostics &errors);
  const ast::Node *parseText(const std::string &name, std::string text, Diagnostics &errors);

  /// Keeps a text for `textOf` and `lineOf`, in the form that the parser takes. Gives false after
  /// reporting why it cannot.
  bool addText(const std::string &name, std::string text, Diagnostics &errors);
  /// If it gives a text for a path, that stands in for the file.
  std::function<std::optional<std::string>(const std::string &)> unsavedText;

  /// Of a file that has been parsed.
  std::string_view textOf(const std::string &name) const { return texts.at(name).content; }
  /// Without its line ending; empty if the file or the line is unknown.
  std::string_view lineOf(const rt::Site &site) const;

private:
  struct Text {
    std::string content;
    /// The offset of each line, found when the first one is asked for.
    mutable std::vector<size_t> lineStarts;
  };

  std::map<std::string, Text> texts;
  std::vector<std::unique_ptr<ast::Tree>> trees;
};

} // namespace oblea
