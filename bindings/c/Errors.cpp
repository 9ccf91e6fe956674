// Diagnostics, as plain C structs.
#include "bindings/c/Api.h"
#include "frontend/Diagnostics.h"
#include "runtime/system/Locks.h"

struct oblea_error { // NOLINT(readability-identifier-naming)
  std::vector<const oblea_diagnostic *> diagnostics;
  std::string text;
  int exitStatus = 0;

  /// What `diagnostics` points into.
  std::deque<oblea_diagnostic> records;
  std::deque<std::vector<const oblea_diagnostic *>> noteLists;
  std::deque<std::string> strings;

  const char *keep(std::string string) {
    if (!llvm::json::isUTF8(string))
      string = llvm::json::fixUTF8(string);
    return strings.emplace_back(std::move(string)).c_str();
  }

  oblea_diagnostic &record(const std::string &message, const oblea::rt::Site &site) {
    return records.emplace_back(oblea_diagnostic{"", keep(message), keep(site.file), site.line,
                                                 site.column, site.endLine, site.endColumn, 0,
                                                 nullptr, ""});
  }

  void add(const oblea::Diagnostic &diagnostic, const oblea::Sources &sources) {
    std::vector<const oblea_diagnostic *> &notes = noteLists.emplace_back();
    for (const oblea::Note &note : diagnostic.notes)
      notes.push_back(&record(note.message, note.site));
    std::string rendered;
    llvm::raw_string_ostream out(rendered);
    oblea::render(diagnostic, sources, out, false);
    oblea_diagnostic &added = record(diagnostic.message, diagnostic.site);
    added.code = keep(oblea::codeText(diagnostic.code));
    added.note_count = notes.size();
    added.notes = notes.data();
    added.rendered = keep(std::move(rendered));
    text += added.rendered;
    diagnostics.push_back(&added);
  }
};

namespace oblea::api {
namespace {

/// Stands in for an error that there is no memory to describe.
const oblea_error *const outOfMemory = [] {
  auto *error = new oblea_error;
  error->add({rt::ErrorCode::OutOfMemory, "out of memory"}, Sources());
  return error;
}();

void handOutError(oblea_module *module, oblea_error **error, int exitStatus,
                  llvm::function_ref<Diagnostics()> diagnostics) {
  if (!error)
    return;
  try {
    auto made = std::make_unique<oblea_error>();
    made->exitStatus = exitStatus;
    Sources none;
    // Sources find their lines lazily.
    std::scoped_lock lock(rt::briefMutex(module));
    for (const Diagnostic &diagnostic : diagnostics())
      made->add(diagnostic, module && module->engine ? module->engine->sources() : none);
    *error = made.release();
  } catch (const std::bad_alloc &) {
    *error = const_cast<oblea_error *>(outOfMemory);
  }
}

} // namespace

oblea_status report(oblea_status status, const Diagnostics &diagnostics, oblea_module *module,
                    oblea_error **error) {
  handOutError(module, error, 0, [&] { return diagnostics; });
  return status;
}

oblea_status reportPending(oblea_status status, oblea_module *module, oblea_error **error) {
  const rt::Error &pending = rt::pendingError();
  handOutError(module, error, pending.exitStatus, [&] { return Diagnostics{diagnose(pending)}; });
  return pending.code == rt::ErrorCode::OutOfMemory ? OBLEA_RUN_ERROR : status;
}

bool failNullArgument(const char *name) {
  return rt::fail(rt::ErrorCode::Null, "'" + std::string(name) + "' is null");
}

} // namespace oblea::api

size_t oblea_error_count(const oblea_error *error) { return error ? error->diagnostics.size() : 0; }

const oblea_diagnostic *oblea_error_at(const oblea_error *error, size_t index) {
  return index < oblea_error_count(error) ? error->diagnostics[index] : nullptr;
}

const char *oblea_error_text(const oblea_error *error) { return error ? error->text.c_str() : ""; }

int32_t oblea_error_exit_status(const oblea_error *error) { return error ? error->exitStatus : 0; }

void oblea_error_free(oblea_error *error) {
  if (error != oblea::api::outOfMemory)
    delete error;
}
