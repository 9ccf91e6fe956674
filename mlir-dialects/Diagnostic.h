// Errors in the user's program. The front end, the passes and the runtime all end up here.
#pragma once

#include "runtime/system/Error.h"

namespace oblea {

struct Note {
  std::string message;
  /// A note without a line is advice.
  rt::Site site;
};

struct Diagnostic {
  rt::ErrorCode code;
  std::string message;
  rt::Site site;
  std::vector<Note> notes;

  Diagnostic &note(std::string text, rt::Site where = {}) {
    notes.push_back({std::move(text), std::move(where)});
    return *this;
  }
};

using Diagnostics = std::vector<Diagnostic>;

} // namespace oblea
