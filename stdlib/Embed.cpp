// oblea-embed OUTPUT FILE...: parses the library and writes its syntax trees as C++ constants.
#include "frontend/syntax/Parser.h"

#include <fstream>
#include <iostream>
#include <sstream>

using oblea::ast::Node;

namespace {

void writeString(std::ostream &out, std::string_view text) {
  out << "{\"" << std::oct;
  for (unsigned char byte : text) {
    if (byte < ' ' || byte > '~' || byte == '"' || byte == '\\' || byte == '?')
      out << '\\' << (byte >> 6) << (byte >> 3 & 7) << (byte & 7);
    else
      out << byte;
  }
  out << std::dec << "\", " << text.size() << "}";
}

/// Breadth first, which keeps each node's children next to each other.
void writeTree(std::ostream &out, const Node &root, int number) {
  std::vector<const Node *> order = {&root};
  std::ostringstream nodes;
  for (size_t i = 0; i < order.size(); ++i) {
    const Node &node = *order[i];
    nodes << "{Kind(" << static_cast<int>(node.kind) << "), " << node.flags << ", " << node.count
          << ", tree" << number << " + " << order.size() << ", ";
    writeString(nodes, node.text);
    nodes << ", name" << number << ", {" << node.range.line << ", " << node.range.column << ", "
          << node.range.endLine << ", " << node.range.endColumn << "}},\n";
    for (const Node &child : node)
      order.push_back(&child);
  }
  out << "constexpr char name" << number << "[] = \"" << root.file << "\";\n"
      << "constexpr Node tree" << number << "[" << order.size() << "] = {\n"
      << nodes.str() << "};\n";
}

} // namespace

int main(int argc, char **argv) {
  std::ostringstream trees;
  std::ostringstream table;
  for (int i = 2; i < argc; ++i) {
    std::string path = argv[i];
    std::ostringstream text;
    text << std::ifstream(path).rdbuf();
    oblea::Diagnostics errors;
    auto tree = oblea::ast::parse(std::string(oblea::rt::libraryPrefix) + path, text.str(), errors);
    for (const oblea::Diagnostic &error : errors)
      std::cerr << "stdlib/" << path << ':' << error.site.line << ':' << error.site.column
                << ": error: " << error.message << '\n';
    if (!tree)
      return 1;
    writeTree(trees, tree->root, i);
    writeString(table << "{", path.substr(0, path.rfind('.')));
    writeString(table << ", tree" << i << ", ", text.str());
    table << "},\n";
  }
  std::ofstream out(argv[1]);
  out << "#include \"stdlib/Library.h\"\nusing namespace oblea::ast;\nnamespace {\n"
      << trees.str() << "constexpr LibraryFile files[] = {\n"
      << table.str()
      << "};\n}\nstd::span<const LibraryFile> oblea::libraryFiles() { return files; }\n";
  return out.flush() ? 0 : 1;
}
