// `oblea lsp`: reads the client's messages, and hands each to what answers it. LLVM frames them,
// but its own loop would end at the first that is malformed.
#include "tools/oblea/Commands.h"
#include "tools/oblea/Report.h"
#include "tools/oblea/lsp/Answers.h"
#include "llvm/Support/LSP/Transport.h"

#include <poll.h>
#include <unistd.h>

namespace oblea::driver {
namespace lsp {
namespace {

using llvm::json::Array;
using llvm::json::Object;
using protocol::ErrorCode;

llvm::Error refusal(ErrorCode code, const Twine &message) {
  return llvm::make_error<protocol::LSPError>(llvm::json::fixUTF8(message.str()), code);
}

/// Follows the keys through objects. Gives null where one is missing.
const Json &at(const Json &value, std::initializer_list<StringRef> keys) {
  static const Json missing = nullptr;
  const Json *found = &value;
  for (StringRef key : keys)
    found = found && found->getAsObject() ? found->getAsObject()->get(key) : nullptr;
  return found ? *found : missing;
}

ArrayRef<Json> itemsOf(const Json &value) {
  const Array *array = value.getAsArray();
  return array ? ArrayRef(array->data(), array->size()) : ArrayRef<Json>();
}

template <typename T> std::optional<T> as(const Json &value) {
  T result;
  llvm::json::Path::Root root;
  return fromJSON(value, result, root) ? std::optional(result) : std::nullopt;
}

/// The parser recurses, so it must not meet brackets that nest without end.
bool nestsTooDeeply(StringRef json) {
  constexpr int deepest = 1000;
  int depth = 0;
  bool isInString = false;
  for (size_t i = 0; i < json.size() && depth <= deepest; ++i) {
    if (isInString && json[i] == '\\')
      ++i;
    else if (json[i] == '"')
      isInString = !isInString;
    else if (!isInString)
      depth += StringRef("[{").contains(json[i]) - StringRef("]}").contains(json[i]);
  }
  return depth > deepest;
}

bool isInputWaiting() {
  pollfd input{STDIN_FILENO, POLLIN, 0};
  return poll(&input, 1, 0) > 0 && (input.revents & POLLIN);
}

struct Request {
  llvm::StringLiteral method;
  Json (*answer)(const Question &);
  bool hasPosition;
};

constexpr Request requests[] = {{"textDocument/hover", hover, true},
                                {"textDocument/definition", definition, true},
                                {"textDocument/completion", completion, true},
                                {"textDocument/signatureHelp", signatureHelp, true},
                                {"textDocument/documentSymbol", symbols, false},
                                {"textDocument/formatting", formatting, false}};

class Server {
public:
  explicit Server(std::vector<std::string> searchFolders) {
    workspace.searchFolders = std::move(searchFolders);
  }

  int run() {
    // So that `isInputWaiting` sees all that is left.
    std::setvbuf(stdin, nullptr, _IONBF, 0);
    protocol::JSONTransportInputOverFile input(stdin);
    while (!hasExited && !input.isEndOfInput() && !input.hasError()) {
      if (std::string message; llvm::succeeded(input.readMessage(message)))
        receive(message);
      // While someone types, only the last version is worth checking.
      if (!isInputWaiting())
        publish();
      std::fflush(stdout);
    }
    return isShutDown ? exitSuccess : exitRunTimeError;
  }

private:
  void receive(StringRef text) {
    if (nestsTooDeeply(text))
      return transport.reply(nullptr, refusal(ErrorCode::ParseError, "this nests too deeply"));
    llvm::Expected<Json> message = llvm::json::parse(text);
    if (!message)
      return transport.reply(nullptr,
                             refusal(ErrorCode::ParseError, llvm::toString(message.takeError())));
    const Json &id = at(*message, {"id"});
    const Json &params = at(*message, {"params"});
    std::optional<StringRef> method = at(*message, {"method"}).getAsString();
    bool hasId = id.getAsString() || id.getAsInteger();
    const Object *fields = message->getAsObject();
    if (method && hasId)
      transport.reply(id, answer(*method, params));
    else if (method && id.getAsNull())
      notice(*method, params);
    else if (!fields || !(fields->get("result") || fields->get("error")))
      transport.reply(hasId ? id : nullptr,
                      refusal(ErrorCode::InvalidRequest, "this is no request"));
  }

  llvm::Expected<Json> answer(StringRef method, const Json &params) {
    if (method == "initialize" && !std::exchange(isInitialized, true))
      return initialize(params);
    if (!isInitialized)
      return refusal(ErrorCode::ServerNotInitialized, "initialize comes first");
    if (isShutDown || method == "initialize")
      return refusal(ErrorCode::InvalidRequest, method + " comes too late");
    if (method == "shutdown") {
      publish();
      isShutDown = true;
      return nullptr;
    }
    const Request *request = std::ranges::find(requests, method, &Request::method);
    if (request == std::end(requests))
      return refusal(ErrorCode::MethodNotFound, "there is no method " + method);
    Document *document =
        workspace.find(as<std::string>(at(params, {"textDocument", "uri"})).value_or(""));
    std::optional position = as<protocol::Position>(at(params, {"position"}));
    if (!document || (request->hasPosition && !position))
      return refusal(ErrorCode::InvalidParams,
                     document ? "the position is missing" : "this document is not open");
    return request->answer({workspace, *document, position.value_or(protocol::Position())});
  }

  Json initialize(const Json &params) {
    const std::map<std::string, Encoding> encodings = {
        {"utf-8", Encoding::Utf8}, {"utf-16", Encoding::Utf16}, {"utf-32", Encoding::Utf32}};
    std::string chosen = "utf-16";
    for (const Json &offered :
         llvm::reverse(itemsOf(at(params, {"capabilities", "general", "positionEncodings"}))))
      if (std::string name = as<std::string>(offered).value_or(""); encodings.contains(name))
        chosen = name;
    workspace.encoding = encodings.at(chosen);
    for (const Json &folder : itemsOf(at(params, {"initializationOptions", "importFolders"})))
      if (std::optional path = as<std::string>(folder))
        workspace.searchFolders.push_back(*path);
    Object sync{{"openClose", true},
                {"change", static_cast<int>(protocol::TextDocumentSyncKind::Incremental)},
                {"save", true}};
    return Object{
        {"serverInfo",
         Object{{"name", "oblea"}, {"version", StringRef(versionText()).split(' ').second.str()}}},
        {"capabilities",
         Object{{"positionEncoding", chosen},
                {"textDocumentSync", std::move(sync)},
                {"hoverProvider", true},
                {"definitionProvider", true},
                {"completionProvider", Object{{"triggerCharacters", Array{".", "@"}}}},
                {"signatureHelpProvider", Object{{"triggerCharacters", Array{"(", ","}}}},
                {"documentSymbolProvider", true},
                {"documentFormattingProvider", true}}}};
  }

  void notice(StringRef method, const Json &params) {
    hasExited = method == "exit";
    std::optional uri = as<std::string>(at(params, {"textDocument", "uri"}));
    int64_t version = at(params, {"textDocument", "version"}).getAsInteger().value_or(0);
    std::optional text = as<std::string>(at(params, {"textDocument", "text"}));
    if (!isInitialized || isShutDown)
      return;
    if (method == "textDocument/didSave" || method == "workspace/didChangeWatchedFiles")
      workspace.outdateAll();
    else if (method == "textDocument/didOpen" && uri && text)
      workspace.update(*uri, std::move(*text), version);
    else if (method == "textDocument/didClose" && uri)
      workspace.close(*uri);
    else if (method == "textDocument/didChange" && uri)
      for (const Json &change : itemsOf(at(params, {"contentChanges"})))
        apply(*uri, change, version);
  }

  /// LLVM's own way counts bytes, whatever the client does.
  void apply(const std::string &uri, const Json &change, int64_t version) {
    Document *document = workspace.find(uri);
    std::optional event = as<protocol::TextDocumentContentChangeEvent>(change);
    if (!document || !event)
      return;
    if (event->range) {
      size_t begin = document->text.offsetOf(event->range->start);
      size_t end = std::max(begin, document->text.offsetOf(event->range->end));
      event->text = std::string(document->text.bytes()).replace(begin, end - begin, event->text);
    }
    workspace.update(uri, std::move(event->text), version);
  }

  void publish() {
    for (const std::string &uri : std::exchange(workspace.stale, {})) {
      Object params{{"uri", uri}, {"diagnostics", Array()}};
      if (Document *document = workspace.find(uri)) {
        params["version"] = document->version;
        params["diagnostics"] = diagnostics({workspace, *document});
      }
      transport.notify("textDocument/publishDiagnostics", std::move(params));
    }
  }

  protocol::JSONTransport transport{stdin, standardOutput()};
  Workspace workspace;
  bool isInitialized = false;
  bool isShutDown = false;
  bool hasExited = false;
};

} // namespace
} // namespace lsp

int lspCommand(const Invocation &invocation) {
  return lsp::Server(invocation.engine.searchFolders).run();
}

} // namespace oblea::driver
