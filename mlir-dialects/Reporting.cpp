#include "mlir-dialects/Reporting.h"

namespace oblea {
namespace {

Location positionOf(mlir::MLIRContext *context, const rt::Site &site) {
  // MLIR's tools quote the source only for a point.
  if (site.endLine == site.line && site.endColumn == site.column)
    return mlir::FileLineColLoc::get(context, site.file, site.line, site.column);
  return mlir::FileLineColRange::get(context, site.file, site.line, site.column, site.endLine,
                                     site.endColumn);
}

rt::Site firstSiteOf(Location location) {
  std::vector<rt::Site> trace = traceOf(location);
  return trace.empty() ? rt::Site() : trace.front();
}

/// Its first argument shows the code, and its metadata holds it.
mlir::InFlightDiagnostic start(Location location, rt::ErrorCode code, const Twine &message) {
  mlir::InFlightDiagnostic error = mlir::emitError(location);
  error << "CAJETA_ERROR_" + Twine(rt::nameOf(code)) + ": " << message;
  error.getUnderlyingDiagnostic()->getMetadata().emplace_back(static_cast<unsigned>(code));
  return error;
}

} // namespace

Location frameAt(mlir::MLIRContext *context, const rt::Site &site) {
  return mlir::NameLoc::get(mlir::StringAttr::get(context, site.function),
                            positionOf(context, site));
}

Location stackOf(mlir::MLIRContext *context, ArrayRef<Location> frames) {
  if (frames.empty())
    return mlir::UnknownLoc::get(context);
  Location stack = frames.back();
  for (Location frame : llvm::reverse(frames.drop_back()))
    stack = mlir::CallSiteLoc::get(frame, stack);
  return stack;
}

std::vector<rt::Site> traceOf(Location location) {
  std::vector<rt::Site> trace;
  auto add = [&](Location frame) {
    if (auto named = dyn_cast<mlir::NameLoc>(frame))
      trace.push_back(ir::siteOf(named.getChildLoc(), named.getName()));
  };
  while (auto call = dyn_cast<mlir::CallSiteLoc>(location)) {
    add(call.getCallee());
    location = call.getCaller();
  }
  add(location);
  return trace;
}

LogicalResult report(Location location, rt::ErrorCode code, const Twine &message) {
  return start(location, code, message);
}

void report(mlir::MLIRContext *context, const Diagnostic &error) {
  mlir::InFlightDiagnostic reported =
      start(frameAt(context, error.site), error.code, error.message);
  // Advice has no frame of its own.
  for (const Note &note : error.notes)
    reported.attachNote(note.site.line ? frameAt(context, note.site)
                                       : positionOf(context, error.site))
        << Twine(note.message);
}

LogicalResult reportPendingError(Location fallback) {
  mlir::MLIRContext *context = fallback.getContext();
  const rt::Error &error = rt::pendingError();
  auto frames = llvm::map_to_vector(error.trace,
                                    [&](const rt::Site &site) { return frameAt(context, site); });
  return report(frames.empty() ? fallback : stackOf(context, frames), error.code, error.message);
}

Diagnostic fromMlir(mlir::Diagnostic &reported) {
  if (reported.getMetadata().empty())
    return {rt::ErrorCode::Internal, reported.str(), ir::siteOf(reported.getLocation())};
  Diagnostic error{static_cast<rt::ErrorCode>(reported.getMetadata().front().getAsUnsigned()), "",
                   firstSiteOf(reported.getLocation())};
  for (const mlir::DiagnosticArgument &part : reported.getArguments().drop_front())
    error.message += part.getAsString();
  for (mlir::Diagnostic &note : reported.getNotes())
    error.note(note.str(), firstSiteOf(note.getLocation()));
  return error;
}

} // namespace oblea
