// Properties of the front ends.
#pragma once

#include "frontend/Diagnostics.h"
#include "test/fuzz/Fuzz.h"

#include <filesystem>

namespace oblea::fuzz {

/// Holds nothing but the input, so that a program can name no other file.
class PrivateFolder {
public:
  PrivateFolder() : path((std::filesystem::temp_directory_path() / "oblea-fuzz-XXXXXX").string()) {
    require(mkdtemp(path.data()) != nullptr, "a folder can be made");
  }
  PrivateFolder(const PrivateFolder &) = delete;
  PrivateFolder &operator=(const PrivateFolder &) = delete;
  ~PrivateFolder() {
    std::error_code ignored;
    std::filesystem::remove_all(path, ignored);
  }

  std::string path;
};

/// An error must be the user's, lie in the user's file, and be safe to print.
inline void checkDiagnostic(const Diagnostic &error, const Sources &sources,
                            const std::string &path, std::string_view input) {
  std::string text;
  llvm::raw_string_ostream out(text);
  render(error, sources, out, false);
  require(error.code != rt::ErrorCode::Internal && !error.message.empty(),
          "no input is an internal error", text);
  const rt::Site &site = error.site;
  size_t lines = 1 + llvm::count_if(input, [](char c) { return c == '\n' || c == '\r'; });
  require(site.file == path && site.line >= 1 && site.line <= lines && site.column >= 1 &&
              site.column <= input.size() + 1,
          "an error lies in the user's file", text);
  require(
      llvm::json::isUTF8(text) &&
          llvm::none_of(text, [](unsigned char c) { return c < ' ' && c != '\n' && c != '\t'; }),
      "an error is UTF-8 without control characters", text);
  out << toJson(error);
}

} // namespace oblea::fuzz
