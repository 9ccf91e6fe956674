#include "runtime/data/CsvNames.h"

#include "runtime/data/CsvNumber.h"
#include "runtime/system/Utf8.h"

#include <span>

namespace oblea::rt::data::csv {

bool needsApostrophe(std::string_view text) {
  size_t start = text.find_first_not_of('\'');
  if (start == std::string_view::npos)
    return !text.empty();
  text.remove_prefix(start);
  return std::string_view("=+-@\t\r").find(text[0]) != std::string_view::npos ||
         lowerCase(text.substr(0, 4)) == "sep=" || (start > 0 && classify(text) != Content::Word);
}

Names namesOf(const Record &header) {
  Names names;
  for (const Cell &cell : std::span(header.cells).first(header.used)) {
    std::string_view text = cell.text;
    // NumPy writes the header as a comment.
    if (names.empty() && !cell.quoted && text.starts_with("# "))
      text = trim(text.substr(1));
    if (text.starts_with('\'') && needsApostrophe(text))
      text.remove_prefix(1);
    std::string &name = names.emplace_back();
    for (size_t i = 0; i < text.size(); i += cell.quoted && text[i] == '"' ? 2 : 1)
      name += text[i];
  }
  return names;
}

NameIndex::NameIndex(const Names &names) {
  auto add = [](auto &index, const std::string &name, size_t column) {
    if (auto [entry, fresh] = index.try_emplace(name, column); !fresh)
      entry->second = repeated;
  };
  for (size_t column = 0; column < names.size(); ++column) {
    add(exact, names[column], column);
    add(loose, lowerCase(trim(names[column])), column);
  }
}

std::optional<size_t> NameIndex::find(const std::string &name) const {
  if (auto found = exact.find(name); found != exact.end())
    return found->second;
  auto found = loose.find(lowerCase(trim(name)));
  return found == loose.end() ? std::nullopt : std::optional(found->second);
}

bool NameIndex::hasAll(const Names &names) const {
  return std::ranges::all_of(names,
                             [&](const std::string &name) { return find(name).has_value(); });
}

} // namespace oblea::rt::data::csv
