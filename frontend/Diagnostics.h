// Diagnostics as the user gets them: in order, and as text or JSON.
#pragma once

#include "frontend/Sources.h"
#include "llvm/Support/JSON.h"
#include "llvm/Support/raw_ostream.h"

namespace oblea {

/// Such as `CAJETA_ERROR_SHAPE`.
std::string codeText(rt::ErrorCode code);

enum class Severity : uint8_t { Error, Warning };

/// `file:line:column: error[CODE]: message`, the marked source line, and the notes.
void render(const Diagnostic &diagnostic, const Sources &sources, llvm::raw_ostream &out,
            bool colour, Severity severity = Severity::Error);

/// By position, and without repeats. Files keep the order in which they first come up.
void sortErrors(Diagnostics &errors);

/// Points at the innermost frame outside the library, with the trace as notes.
Diagnostic diagnose(const rt::Error &error);

llvm::json::Value toJson(const Diagnostic &diagnostic);
/// JSON text must be UTF-8, which a file's name need not be.
llvm::json::Value jsonText(llvm::StringRef text);

} // namespace oblea
