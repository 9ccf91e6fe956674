// The text of the files in use, and diagnostics rendered against it.
#pragma once

#include "frontend/syntax/Parser.h"
#include "llvm/Support/JSON.h"
#include "llvm/Support/raw_ostream.h"

#include <map>

namespace oblea {

constexpr size_t largestSource = size_t{16} << 20;

class Sources {
public:
  /// These return null after reporting an error. The tree lives as long as this object.
  const ast::Node *parseFile(const std::string &path, Diagnostics &errors);
  const ast::Node *parseText(const std::string &name, std::string text, Diagnostics &errors);

  /// `file:line:column: error[CODE]: message`, the marked source line, and the notes.
  void render(const Diagnostic &diagnostic, llvm::raw_ostream &out, bool colour) const;
  /// Of a file that has been parsed.
  std::string_view textOf(const std::string &name) const { return texts.at(name).content; }
  /// Without its line ending; empty if the file or the line is unknown.
  std::string_view lineOf(const rt::Site &site) const;

private:
  void renderExcerpt(const rt::Site &site, llvm::raw_ostream &out, bool colour) const;

  struct Text {
    std::string content;
    /// The offset of each line, found when the first one is asked for.
    mutable std::vector<size_t> lineStarts;
  };

  std::map<std::string, Text> texts;
  std::vector<std::unique_ptr<ast::Tree>> trees;
};

/// By position, and without repeats. Files keep the order in which they first come up.
void sortErrors(Diagnostics &errors);

/// Points at the innermost frame outside the library, with the trace as notes.
Diagnostic diagnose(const rt::Error &error);

llvm::json::Value toJson(const Diagnostic &diagnostic);
/// JSON text must be UTF-8, which a file's name need not be.
llvm::json::Value jsonText(llvm::StringRef text);

} // namespace oblea
