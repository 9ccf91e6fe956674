/* Runs the case that its argument names. A case that passes prints nothing. */
#include "support.h"

__thread oblea_error *error;

void complain(const char *file, int line, const char *what) {
  fprintf(stderr, "%s:%d: %s\n%s", file, line, what, oblea_error_text(error));
  _Exit(1);
}

int says(const char *code, const char *words) {
  const oblea_diagnostic *first = oblea_error_at(error, 0);
  if (!SAME(first->code + strlen("CAJETA_ERROR_"), code) || !strstr(first->message, words))
    return 0;
  oblea_error_free(error);
  error = NULL;
  return 1;
}

oblea_module *compile(const char *source) {
  oblea_module *module;
  OK(oblea_compile(source, strlen(source), NULL, &module, &error));
  return module;
}

const oblea_function *find(oblea_module *module, const char *name) {
  const oblea_function *function;
  OK(oblea_module_find(module, name, &function, &error));
  return function;
}

oblea_status attempt(oblea_module *module, const char *name, const oblea_value *arguments,
                     size_t count) {
  return oblea_call(find(module, name), arguments, count, 0, NULL, &error);
}

oblea_value call(oblea_module *module, const char *name, const oblea_value *arguments,
                 size_t count) {
  oblea_value result;
  OK(oblea_call(find(module, name), arguments, count, 0, &result, &error));
  return result;
}

oblea_tensor floats(void *data, int32_t rank, const int64_t *shape, const int64_t *strides) {
  oblea_tensor view = {data, OBLEA_DEVICE_CPU, 0, rank, {OBLEA_FLOAT, 32, 1}, shape, strides, 0};
  return view;
}

oblea_value wrap(oblea_tensor view) {
  oblea_object *tensor;
  OK(oblea_tensor_wrap(&view, 0, NULL, NULL, &tensor, &error));
  return oblea_object_value(tensor);
}

oblea_value strided(void *data, int64_t count, int64_t stride) {
  return wrap(floats(data, 1, &count, &stride));
}

float element(oblea_value tensor, int64_t index) {
  oblea_tensor view;
  float number;
  OK(oblea_tensor_view(tensor.as.object, &view, NULL, &error));
  CHECK(view.ndim == 1 && index < view.shape[0]);
  memcpy(&number, (char *)view.data + 4 * index * view.strides[0], 4);
  return number;
}

oblea_value field(oblea_value object, const char *name) {
  oblea_value value;
  OK(oblea_object_field(object.as.object, name, &value, &error));
  return value;
}

void drop(oblea_value value) { oblea_release(value.as.object); }

/* clang-format off */
#define CASES(X)                                                                                   \
  X(scalars) X(lookup) X(members) X(diagnostics) X(objects) X(printing) X(imports) X(quickness)    \
  X(layouts) X(unaligned) X(read_only) X(aliases) X(ownership) X(bad_tensors) X(packed)            \
  X(gpu) X(gpu_results) X(gpu_fork) X(float_mode)                                                  \
  X(threads) X(turns) X(small_stacks) X(forks) X(interrupts) X(thread_interrupts) X(leaks)         \
  X(no_memory) X(cycles) X(cycles_in_threads) X(cycles_without_memory)
/* clang-format on */
#define DECLARE(name) void case_##name(void);
#define RUN(name)                                                                                  \
  if (SAME(argv[1], #name))                                                                        \
    return case_##name(), 0;

CASES(DECLARE)

int main(int argc, char **argv) {
  CHECK(argc == 2);
  CASES(RUN)
  return 2;
}
