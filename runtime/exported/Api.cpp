// The functions of oblea_export.h.
#include "runtime/exported/Model.h"
#include "runtime/system/Embedding.h"
#include "runtime/system/FloatMode.h"
#include "runtime/system/Locks.h"
#include "runtime/system/Stack.h"
#include "runtime/system/ThreadPool.h"

using namespace oblea::rt;
using exported::refuse;
using exported::Status;

struct oblea_export_model { // NOLINT(readability-identifier-naming): the C header names it.
  const oblea_export_program *program;
  std::mutex turn;
  exported::Model model;
};

namespace {

thread_local std::string message;

template <typename Work> Status guarded(Work work) {
  constexpr size_t leastStack = size_t{256} << 10;
  OwnFloatMode mode;
  Status status = OBLEA_EXPORT_RUN_ERROR;
  auto succeeds = [&] { return (status = work()) == OBLEA_EXPORT_OK; };
  if (hasStack(leastStack) ? catchingExceptions(succeeds) : onLargeStack(succeeds))
    return OBLEA_EXPORT_OK;
  const Error &error = pendingError();
  message = error.message;
  auto own = std::ranges::find_if_not(error.trace, isLibraryFile, &Site::file);
  if (own != error.trace.end())
    message = own->file + ":" + std::to_string(own->line) + ":" + std::to_string(own->column) +
              ": " + message;
  return error.code == ErrorCode::OutOfMemory ? OBLEA_EXPORT_OUT_OF_MEMORY : status;
}

} // namespace

const char *oblea_export_message() { return message.c_str(); }

const void *oblea_export_find_routine(const char *name) { return findRoutine(name); }

void oblea_export_set_threads(int count) { setThreadCount(count); }

Status oblea_export_open(const oblea_export_program *program, const char *checkpoint,
                         const char *part, oblea_export_model **model) {
  return guarded([&] {
    static std::once_flag once;
    std::call_once(once, [] {
      isEmbedded = true;
      guardForks();
    });
    if (!model)
      return refuse(OBLEA_EXPORT_BAD_ARGUMENT, "the place for the model is null");
    *model = nullptr;
    auto made = std::make_unique<oblea_export_model>(program);
    Status status = made->model.open(*program, checkpoint, part);
    *model = status ? nullptr : made.release();
    return status;
  });
}

Status oblea_export_call(const oblea_export_program *program, oblea_export_model *model,
                         const oblea_export_buffer *buffers) {
  return guarded([&] {
    if (!model || model->program != program)
      return refuse(OBLEA_EXPORT_BAD_ARGUMENT, "the model is null, or another function's");
    std::scoped_lock lock(model->turn);
    return model->model.call(buffers);
  });
}

Status oblea_export_save(oblea_export_model *model, const char *checkpoint) {
  return guarded([&] {
    if (!model)
      return refuse(OBLEA_EXPORT_BAD_ARGUMENT, "the model is null");
    std::scoped_lock lock(model->turn);
    return model->model.save(checkpoint);
  });
}

void oblea_export_close(oblea_export_model *model) { delete model; }
