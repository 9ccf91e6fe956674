// The requests about what is at the cursor.
#include "tools/oblea/lsp/Answers.h"

#include "llvm/Support/Regex.h"

namespace oblea::driver::lsp {
namespace {

/// It makes a name where none is typed yet, and any other name an unknown one.
constexpr llvm::StringLiteral placeholder = "$";

/// The name that the place lies in or ends, or null.
const ast::Word *nameAt(const Analysis &analysis, Place place) {
  for (Place limit : {Place(place.first, place.second + 1), place})
    if (size_t count = analysis.wordsBefore(limit))
      if (const ast::Word &word = analysis.words()[count - 1]; word.isName && place <= endOf(word))
        return &word;
  return nullptr;
}

StringRef textBefore(const Analysis &analysis, const ast::Word &word) {
  return &word == analysis.words().begin() ? "" : StringRef((&word - 1)->text);
}

std::vector<Entity> meaningsOf(Analysis &analysis, const ast::Word *word) {
  if (!word)
    return {};
  // A member is not to be taken for a variable of its name.
  bool isMember = textBefore(analysis, *word) == ".";
  return analysis.survey().meaningsOf(isMember ? "" : word->text, word->range.line,
                                      word->range.column);
}

/// The library's comments link to pages of the manual, which an editor cannot find.
std::string commentOf(const Entity &entity) {
  static const llvm::Regex link(R"(\[([^]]*)\]\([a-z.-]*(#[a-z0-9-]*)?\))");
  std::string text = entity.comment;
  while (rt::isLibraryFile(entity.site.file) && link.match(text))
    text = link.sub("\\1", text);
  return text;
}

/// The call whose parentheses the place is in.
struct OpenCall {
  const ast::Word *callee = nullptr;
  size_t argument = 0;
  /// If that argument has one.
  StringRef label;
};

/// Skips the type arguments that may stand before a parenthesis.
const ast::Word *calleeBefore(ArrayRef<ast::Word> words) {
  for (int depth = 0; !words.empty(); words = words.drop_back()) {
    const ast::Word &last = words.back();
    if (depth == 0 && last.text != ">")
      return last.isName ? &last : nullptr;
    depth += (last.text == ">") - (last.text == "<");
  }
  return nullptr;
}

OpenCall callAround(const Analysis &analysis, Place place) {
  OpenCall call;
  int depth = 0;
  for (auto words = analysis.words().take_front(analysis.wordsBefore(place)); !words.empty();) {
    const std::string &text = words.back().text;
    words = words.drop_back();
    if (text == ")" || text == "]" || text == "}") {
      ++depth;
    } else if (depth > 0) {
      depth -= text == "(" || text == "[" || text == "{";
    } else if (text == ";" || text == "{") {
      break;
    } else if (text == "(" || text == "[") {
      call.callee = text == "(" ? calleeBefore(words) : nullptr;
      if (call.callee)
        return call;
      call = {};
    } else if (text == ":" && call.argument == 0 && !words.empty() && words.back().isName) {
      call.label = words.back().text;
    } else {
      call.argument += text == ",";
    }
  }
  return {};
}

/// Past the last if it has none for that argument.
size_t parameterFor(const Entity &function, const OpenCall &call) {
  auto named = llvm::find_if(function.parameters,
                             [&](const auto &parameter) { return parameter.first == call.label; });
  return call.label.empty() ? call.argument : named - function.parameters.begin();
}

protocol::SignatureInformation signatureOf(const Entity &function, const Text &text) {
  protocol::SignatureInformation signature{function.heading, commentOf(function)};
  std::string_view heading = function.heading;
  // From the end, since the parameters before the written ones are in the heading too.
  size_t end = heading.size() - std::strlen(")");
  for (const auto &[name, written] : llvm::reverse(function.parameters)) {
    size_t begin = end - written.size();
    signature.parameters.insert(signature.parameters.begin(),
                                {written, std::pair(text.unitsOf(heading.substr(0, begin)),
                                                    text.unitsOf(heading.substr(0, end)))});
    end = begin - std::strlen(", ");
  }
  return signature;
}

protocol::CompletionItemKind kindOf(const Entity &entity) {
  switch (entity.kind) {
  case Entity::Variable:
    return protocol::CompletionItemKind::Variable;
  case Entity::Field:
    return protocol::CompletionItemKind::Field;
  case Entity::Function:
    return protocol::CompletionItemKind::Function;
  case Entity::Class:
    return protocol::CompletionItemKind::Class;
  case Entity::Keyword:
    return protocol::CompletionItemKind::Keyword;
  }
}

} // namespace

Json hover(const Question &question) {
  const Text &text = question.document.text;
  Analysis &analysis = question.workspace.analysisOf(question.document);
  const ast::Word *word = nameAt(analysis, text.placeOf(question.position));
  std::vector<Entity> meanings = meaningsOf(analysis, word);
  if (meanings.empty())
    return nullptr;
  const Entity &entity = meanings.front();
  protocol::Hover answer(text.rangeOf(startOf(*word), endOf(*word)));
  std::string &shown = answer.contents.value;
  if (!entity.heading.empty())
    shown = "```oblea\n" + entity.heading + "\n```\n";
  if (!entity.result.empty())
    shown += "Here it gives `" + entity.result + "`.\n\n";
  // The help for a transform is plain text.
  shown += entity.site.line ? commentOf(entity) : "```text\n" + entity.comment + "\n```";
  return answer;
}

Json definition(const Question &question) {
  Analysis &analysis = question.workspace.analysisOf(question.document);
  std::vector<Entity> meanings =
      meaningsOf(analysis, nameAt(analysis, question.document.text.placeOf(question.position)));
  return meanings.empty() ? nullptr : question.workspace.locate(meanings.front().site);
}

Json completion(const Question &question) {
  const Text &text = question.document.text;
  Analysis analysis = question.workspace.analyzeWith(question.document,
                                                     text.offsetOf(question.position), placeholder);
  Place place = text.placeOf(question.position);
  protocol::CompletionList list;
  const ast::Word *word = nameAt(analysis, place);
  // It is none in a comment or a string, and follows a number in `1.`.
  if (!word || endOf(*word) == place ||
      (textBefore(analysis, *word).ends_with(".") && llvm::isDigit(textBefore(analysis, *word)[0])))
    return list;
  StringRef before = textBefore(analysis, *word);
  bool isAnnotation =
      before == "@" && (word - 1 == analysis.words().begin() || !word[-2].endsValue);
  auto [line, column] = startOf(*word);
  for (const Entity &entity : isAnnotation ? Survey::annotations()
                              : before == "." || before == "::"
                                  ? analysis.survey().membersAt(line, column)
                                  : analysis.survey().namesAt(line, column)) {
    protocol::CompletionItem &item = list.items.emplace_back(entity.name, kindOf(entity));
    item.detail = entity.heading;
    if (!entity.comment.empty())
      item.documentation = {entity.site.line ? protocol::MarkupKind::Markdown
                                             : protocol::MarkupKind::PlainText,
                            commentOf(entity)};
  }
  llvm::sort(list.items,
             [](const auto &left, const auto &right) { return left.label < right.label; });
  return list;
}

Json signatureHelp(const Question &question) {
  const Text &text = question.document.text;
  Place place = text.placeOf(question.position);
  Analysis &present = question.workspace.analysisOf(question.document);
  size_t count = present.wordsBefore(place);
  if (!callAround(present, place).callee)
    return nullptr;
  // An argument that is yet to come would make the whole call a syntax error.
  const ast::Word &next = present.words()[count];
  bool isMissing = !present.words()[count - 1].endsValue &&
                   (next.range.line > place.first || StringRef(",);}").contains(next.text));
  Analysis analysis = question.workspace.analyzeWith(
      question.document, text.offsetOf(question.position), isMissing ? placeholder : "");
  OpenCall call = callAround(analysis, place);
  protocol::SignatureHelp help;
  bool fits = false;
  for (const Entity &function : meaningsOf(analysis, call.callee)) {
    if (function.kind != Entity::Function || function.heading.empty())
      continue;
    size_t parameter = parameterFor(function, call);
    if (!fits && (help.signatures.empty() || parameter < function.parameters.size())) {
      fits = parameter < function.parameters.size();
      help.activeSignature = static_cast<int>(help.signatures.size());
      help.activeParameter = static_cast<int>(parameter);
    }
    help.signatures.push_back(signatureOf(function, text));
  }
  return help.signatures.empty() ? Json(nullptr) : Json(help);
}

} // namespace oblea::driver::lsp
