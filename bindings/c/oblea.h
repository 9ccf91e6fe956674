/* Oblea's C API: compile source, look up a function, and call it on tensors without copying them.
 * It is C99, needs no other header of Oblea or DLPack, and only ever grows.
 *
 * Any thread may call any function at any time. A function that can fail returns a status and, if
 * `error` is not null, stores there an error to free, or null if there is none. Text is UTF-8. */
#ifndef OBLEA_H
#define OBLEA_H

/* NOLINTBEGIN */
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define OBLEA_API __attribute__((visibility("default")))

typedef struct oblea_error oblea_error;
typedef struct oblea_module oblea_module;
/* Valid as long as its module. */
typedef struct oblea_function oblea_function;
/* Valid as long as the module or the object that it came from. */
typedef struct oblea_type oblea_type;
/* A tensor, a string, an array, an instance of a class, or a function value. It may outlive the
 * module that made it. Two pointers to one object are equal. */
typedef struct oblea_object oblea_object;
/* Valid as long as its thread. */
typedef struct oblea_thread oblea_thread;

/* Such as "0.1.0". */
OBLEA_API const char *oblea_version(void);
/* How many threads a kernel may use, in the whole process. The default is all the cores that it may
 * run on, up to its control group's quota. */
OBLEA_API void oblea_set_threads(int32_t count);
OBLEA_API int32_t oblea_threads(void);
/* Makes all calls that are in progress fail with CAJETA_ERROR_INTERRUPTED. Later calls are not
 * affected. A signal handler may call this. */
OBLEA_API void oblea_interrupt(void);
/* The same for the call of one thread. Any thread may pass it on, and so may a signal handler. */
OBLEA_API void oblea_interrupt_thread(oblea_thread *thread);
OBLEA_API oblea_thread *oblea_current_thread(void);
/* `fork` waits for static initializers, which may print. So if your `print` takes a lock that you
 * hold while you fork, call the first of these before you take it, and the second in the parent. */
OBLEA_API void oblea_before_fork(void);
OBLEA_API void oblea_after_fork(void);

/* The process's counters, as `Runtime` has them. A name is null past the end, and an unknown name
 * gives -1. */
OBLEA_API const char *oblea_counter_name(size_t index);
OBLEA_API int64_t oblea_counter(const char *name);

/* Errors */

typedef enum oblea_status {
  OBLEA_OK = 0,
  OBLEA_COMPILE_ERROR = 1,
  /* Also for a plan that cannot be built, an interrupt, `System.exit`, and lack of memory. */
  OBLEA_RUN_ERROR = 2,
  /* The caller passed something wrong, and nothing has run. */
  OBLEA_ARGUMENT_ERROR = 3,
  /* See OBLEA_CALL_ONLY_IF_QUICK. There is no error object. */
  OBLEA_NOT_QUICK = 4
} oblea_status;

/* The library owns these, and may add fields at the end. No text is null. */
typedef struct oblea_diagnostic {
  /* Such as "CAJETA_ERROR_SHAPE". Empty in a note. */
  const char *code;
  const char *message;
  const char *file;
  /* From 1, or 0 if there is no position. Columns count code points, and the end is exclusive. */
  uint32_t line, column, end_line, end_column;
  /* Advice, related places, or the calls that led here, innermost first. */
  size_t note_count;
  const struct oblea_diagnostic *const *notes;
  /* As the `oblea` command prints it. Empty in a note. */
  const char *rendered;
} oblea_diagnostic;

/* At least 1. Only compiling gives more, in the order of the source. */
OBLEA_API size_t oblea_error_count(const oblea_error *error);
/* Null past the end. */
OBLEA_API const oblea_diagnostic *oblea_error_at(const oblea_error *error, size_t index);
/* All diagnostics, rendered. */
OBLEA_API const char *oblea_error_text(const oblea_error *error);
/* For CAJETA_ERROR_EXIT, what the program passed to `System.exit`. */
OBLEA_API int32_t oblea_error_exit_status(const oblea_error *error);
OBLEA_API void oblea_error_free(oblea_error *error);

/* Modules */

enum { OBLEA_TARGET_CPU = 0, OBLEA_TARGET_CUDA = 1 };

/* Zero is the default of every field. Start from OBLEA_OPTIONS_INIT. */
typedef struct oblea_options {
  /* sizeof(oblea_options), by which later releases tell which fields the caller knows. */
  size_t size;
  /* What diagnostics call source text; the default is "<source>". If it is a path, its folder
   * counts as the program's. */
  const char *name;
  /* Where imports are looked for, after the program's folder. */
  const char *const *import_folders;
  size_t import_folder_count;
  int32_t no_fusion;
  int32_t target;
  /* Receives what the program prints, on the calling thread, in place of C's stdout (stream 1) and
   * stderr (2). The text has no terminator. */
  void (*print)(void *context, int32_t stream, const char *text, size_t length);
  void *print_context;
  /* Where the program's data files are looked for, in place of its own folder. */
  const char *data_folder;
  /* As in a notebook: texts whose declarations the program sees, oldest first, each as a name and
   * then its source. A later declaration replaces those of its name. Their statements never run. */
  const char *const *earlier_texts;
  size_t earlier_text_count;
} oblea_options;

#define OBLEA_OPTIONS_INIT {sizeof(oblea_options), NULL, NULL, 0, 0, 0, NULL, NULL, NULL, NULL, 0}

/* These check a program and run none of it. `options` may be null. */
OBLEA_API oblea_status oblea_compile(const char *source, size_t length,
                                     const oblea_options *options, oblea_module **module,
                                     oblea_error **error);
OBLEA_API oblea_status oblea_compile_file(const char *path, const oblea_options *options,
                                          oblea_module **module, oblea_error **error);
/* No call of its functions may be in progress. */
OBLEA_API void oblea_module_free(oblea_module *module);

/* Runs the top-level statements or `main`, as `oblea run` does. */
OBLEA_API oblea_status oblea_module_run(oblea_module *module, oblea_error **error);
/* Whether it has either. */
OBLEA_API int32_t oblea_module_can_run(const oblea_module *module);

/* The sorted names of the static functions that the source declares, as "f" or "Class.f", except
 * private ones. A name is null past the end. */
OBLEA_API size_t oblea_module_function_count(const oblea_module *module);
OBLEA_API const char *oblea_module_function_name(const oblea_module *module, size_t index);
/* Also finds "Class.f" as "f" if that is unambiguous, and an overload as "f(int32, String)". Fails
 * with CAJETA_ERROR_NAME if there is no such function, and with CAJETA_ERROR_TYPE if it is
 * overloaded, generic or an instance method. */
OBLEA_API oblea_status oblea_module_find(oblea_module *module, const char *name,
                                         const oblea_function **function, oblea_error **error);
/* The overloads of a listed name that can be called. Null past the end, and if it has only one. */
OBLEA_API const oblea_function *oblea_module_overload(const oblea_module *module, const char *name,
                                                      size_t index);

/* The sorted names of the source's classes that can have instances. Null past the end. */
OBLEA_API const char *oblea_module_class_name(const oblea_module *module, size_t index);
/* The overloads of a public constructor or instance method that are not generic, and then null.
 * For a constructor, `owner` is null and `name` is its class's. For a method, `owner` is the type
 * of the object, which is then the first argument. */
OBLEA_API oblea_status oblea_module_member(oblea_module *module, const oblea_type *owner,
                                           const char *name, size_t index,
                                           const oblea_function **function, oblea_error **error);
/* The same for a generic function, method or constructor, whose types follow from `arguments`.
 * Those are written like parameters, as in "Tensor<float32> _, float rate": `_` is positional,
 * `int` and `float` stand for plain numbers, and `void` for null. `name` may give the type
 * arguments, as in "f<float32>". Fails with CAJETA_ERROR_NAME if
 * nothing of that name is generic. */
OBLEA_API oblea_status oblea_module_instantiate(oblea_module *module, const oblea_type *owner,
                                                const char *name, const char *arguments,
                                                const oblea_function **function,
                                                oblea_error **error);
/* Compiles further static functions, which see all that the source does, and gives the last. */
OBLEA_API oblea_status oblea_module_define(oblea_module *module, const char *source,
                                           const oblea_function **function, oblea_error **error);
/* The class with this `oblea_type_key`, or null. */
OBLEA_API const oblea_type *oblea_module_type(oblea_module *module, const char *key);

/* The files that the source imports, other than the library's: the path under the import folder,
 * such as "a/b/C.oblea", and the text as it was compiled. Null past the end. */
OBLEA_API size_t oblea_module_import_count(const oblea_module *module);
OBLEA_API const char *oblea_module_import_path(const oblea_module *module, size_t index);
OBLEA_API const char *oblea_module_import_text(const oblea_module *module, size_t index,
                                               size_t *length);

/* Types */

typedef enum oblea_kind {
  OBLEA_KIND_VOID = 0,
  OBLEA_KIND_SCALAR = 1,
  OBLEA_KIND_STRING = 2,
  OBLEA_KIND_ARRAY = 3,
  OBLEA_KIND_TENSOR = 4,
  OBLEA_KIND_INSTANCE = 5,
  OBLEA_KIND_FUNCTION = 6
} oblea_kind;

/* DLPack's DLDataType and its codes. Oblea has boolean (8 bits), uint8, int8, int16, int32, int64,
 * float16, bfloat16, float32 and float64, all with one lane. */
enum { OBLEA_INT = 0, OBLEA_UINT = 1, OBLEA_FLOAT = 2, OBLEA_BFLOAT = 4, OBLEA_BOOL = 6 };
typedef struct oblea_dtype {
  uint8_t code;
  uint8_t bits;
  uint16_t lanes;
} oblea_dtype;

OBLEA_API oblea_kind oblea_type_kind(const oblea_type *type);
/* As the language spells it. */
OBLEA_API const char *oblea_type_name(const oblea_type *type);
/* Of a scalar, or of a tensor's elements; else all zero. */
OBLEA_API oblea_dtype oblea_type_dtype(const oblea_type *type);
/* Of an array; else null. */
OBLEA_API const oblea_type *oblea_type_item(const oblea_type *type);
/* Of a class, inherited fields first. Null past the end. */
OBLEA_API size_t oblea_type_field_count(const oblea_type *type);
OBLEA_API const char *oblea_type_field_name(const oblea_type *type, size_t index);
OBLEA_API const oblea_type *oblea_type_field_type(const oblea_type *type, size_t index);
/* Of an item, a field, or what a function value has captured. Null past the end. */
OBLEA_API const oblea_type *oblea_type_part(const oblea_type *type, size_t index);

/* A tuple is an instance whose fields are its items. */
enum { OBLEA_TYPE_TUPLE = 1, OBLEA_TYPE_GRAD_RESULT = 2, OBLEA_TYPE_COMPLEX = 4 };
OBLEA_API uint32_t oblea_type_flags(const oblea_type *type);
/* Null for a type that all modules share. */
OBLEA_API oblea_module *oblea_type_module(const oblea_type *type);

/* These three need the type's module not to have been freed. The first gives a field's modifiers,
 * which `oblea_object_get` and `oblea_object_set` leave to their caller. */
enum { OBLEA_FIELD_PRIVATE = 1, OBLEA_FIELD_FINAL = 2 };
OBLEA_API uint32_t oblea_type_field_flags(const oblea_type *type, size_t index);
/* The sorted names of the public instance methods. Null past the end. */
OBLEA_API const char *oblea_type_method_name(const oblea_type *type, size_t index);
/* Names an object's class in any module of the same source, once that has been asked for the same
 * generic functions. Null for a lambda inside one of those. */
OBLEA_API const char *oblea_type_key(const oblea_type *type);

/* Values and calls */

enum {
  /* Null, or the result of a function that has none. */
  OBLEA_VALUE_NONE = 0,
  /* In `integer`. */
  OBLEA_VALUE_BOOL = 1,
  /* Fits an integer type that holds it, and any float type. */
  OBLEA_VALUE_INTEGER = 2,
  /* Fits any float type, and is rounded to it. */
  OBLEA_VALUE_REAL = 3,
  OBLEA_VALUE_OBJECT = 4
};

/* Whoever receives a value with an object releases that object. Passing one only lends it. */
typedef struct oblea_value {
  int32_t tag;
  union {
    int64_t integer;
    double real;
    oblea_object *object;
  } as;
} oblea_value;

static inline oblea_value oblea_integer_value(int64_t integer) {
  oblea_value value = {OBLEA_VALUE_INTEGER, {integer}};
  return value;
}
static inline oblea_value oblea_bool_value(int truth) {
  oblea_value value = {OBLEA_VALUE_BOOL, {truth != 0}};
  return value;
}
static inline oblea_value oblea_real_value(double real) {
  oblea_value value = {OBLEA_VALUE_REAL, {0}};
  value.as.real = real;
  return value;
}
static inline oblea_value oblea_object_value(oblea_object *object) {
  oblea_value value = {OBLEA_VALUE_OBJECT, {0}};
  value.as.object = object;
  return value;
}

/* The signature is the one that callers see, after annotations such as @Grad. Null past the end. */
OBLEA_API const char *oblea_function_name(const oblea_function *function);
OBLEA_API size_t oblea_function_parameter_count(const oblea_function *function);
/* A call may leave out the parameters after these, which have default values. */
OBLEA_API size_t oblea_function_required_count(const oblea_function *function);
OBLEA_API const char *oblea_function_parameter_name(const oblea_function *function, size_t index);
OBLEA_API const oblea_type *oblea_function_parameter_type(const oblea_function *function,
                                                          size_t index);
OBLEA_API const oblea_type *oblea_function_result_type(const oblea_function *function);
/* The `///` comment above it, or empty. */
OBLEA_API const char *oblea_function_doc(const oblea_function *function);

enum {
  /* Do nothing and return OBLEA_NOT_QUICK, unless the call only replays a plan that should take
   * microseconds. Such a call compiles nothing, prints nothing and waits for no other call. */
  OBLEA_CALL_ONLY_IF_QUICK = 1,
  /* Only check that the arguments fit the parameters. */
  OBLEA_CALL_ONLY_CHECK = 2
};

/* `result` may be null. */
OBLEA_API oblea_status oblea_call(const oblea_function *function, const oblea_value *arguments,
                                  size_t count, uint32_t flags, oblea_value *result,
                                  oblea_error **error);
/* Plans a call of a transformed function with all of its arguments, and does not run it. Gives
 * three strings: the report of `oblea explain`, that of `oblea explain --json`, and the name of a
 * static field that is no final scalar or string, in a class whose static fields the call uses, if
 * there is one. */
OBLEA_API oblea_status oblea_explain(const oblea_function *function, const oblea_value *arguments,
                                     size_t count, oblea_object *strings[3], oblea_error **error);

/* Objects */

/* These two accept null. */
OBLEA_API void oblea_retain(oblea_object *object);
OBLEA_API void oblea_release(oblea_object *object);
OBLEA_API const oblea_type *oblea_object_type(const oblea_object *object);

/* An array of these items, or an instance with these fields, for which no constructor runs. */
OBLEA_API oblea_status oblea_object_new(const oblea_type *type, const oblea_value *values,
                                        size_t count, oblea_object **object, oblea_error **error);
/* An array of `count` items, an instance or a function value, with all its parts zero or null. They
 * can then be set. */
OBLEA_API oblea_status oblea_object_blank(const oblea_type *type, size_t count,
                                          oblea_object **object, oblea_error **error);
/* The items of an array, or the fields of an instance; else 0. */
OBLEA_API size_t oblea_object_count(const oblea_object *object);
OBLEA_API oblea_status oblea_object_get(const oblea_object *object, size_t index,
                                        oblea_value *value, oblea_error **error);
OBLEA_API oblea_status oblea_object_set(oblea_object *object, size_t index, oblea_value value,
                                        oblea_error **error);
OBLEA_API oblea_status oblea_object_field(const oblea_object *object, const char *name,
                                          oblea_value *value, oblea_error **error);

OBLEA_API oblea_status oblea_string_new(const char *text, size_t length, oblea_object **string,
                                        oblea_error **error);
/* Without a terminator. Null if the object is no string. */
OBLEA_API const char *oblea_string_text(const oblea_object *string, size_t *length);

/* Tensors */

enum { OBLEA_DEVICE_CPU = 1, OBLEA_DEVICE_CUDA = 2 };

/* Laid out as DLPack's DLTensor, so a pointer to one may be cast to the other. */
typedef struct oblea_tensor {
  void *data;
  int32_t device_type;
  int32_t device_id;
  int32_t ndim;
  oblea_dtype dtype;
  const int64_t *shape;
  /* In elements, of any sign. Null means row-major. */
  const int64_t *strides;
  uint64_t byte_offset;
} oblea_tensor;

enum {
  OBLEA_TENSOR_READ_ONLY = 1,
  /* For oblea_tensor_wrap: the strides count bytes, and need be no multiple of the element's size.
   * If they are none, one plan cannot write through one such tensor and read the same elements
   * through another, unless both were wrapped while a tensor that has all their elements was alive.
   */
  OBLEA_TENSOR_BYTE_STRIDES = 2
};

/* A tensor in the caller's memory, at any alignment; shape and strides are copied. `release`, which
 * may be null, is called once: when the last holder of that memory goes, on that thread and under
 * no lock of Oblea's, or at once if this fails. */
OBLEA_API oblea_status oblea_tensor_wrap(const oblea_tensor *view, uint32_t flags,
                                         void (*release)(void *context), void *context,
                                         oblea_object **tensor, oblea_error **error);
/* Valid as long as the object. Strides are always given. `flags` may be null. Fails for a tensor
 * whose strides are no whole elements. */
OBLEA_API oblea_status oblea_tensor_view(const oblea_object *tensor, oblea_tensor *view,
                                         uint32_t *flags, oblea_error **error);
/* The same, but valid only until oblea_tensor_unmap, after which the tensor may stay on a GPU
 * between calls again. The strides count in steps of `*stride_bytes`, so any tensor has a view. */
OBLEA_API oblea_status oblea_tensor_map(const oblea_object *tensor, oblea_tensor *view,
                                        uint32_t *flags, int64_t *stride_bytes,
                                        oblea_error **error);
/* Once for each oblea_tensor_map that succeeded, and before the tensor is released. */
OBLEA_API void oblea_tensor_unmap(const oblea_object *tensor);
/* The block that holds a mapped tensor and all its views, or null if that is the caller's memory.
 */
OBLEA_API const void *oblea_tensor_block(const oblea_object *tensor, size_t *bytes);
/* The context given to oblea_tensor_wrap, if the tensor's memory was wrapped with this `release`;
 * else null. */
OBLEA_API void *oblea_tensor_context(const oblea_object *tensor, void (*release)(void *context));

/* All but `data`, and it moves nothing. The device is the one on which you can see the memory now,
 * or 0. Valid as long as the object. `flags` may be null. */
OBLEA_API oblea_status oblea_tensor_describe(const oblea_object *tensor, oblea_tensor *view,
                                             uint32_t *flags, oblea_error **error);
/* A row-major copy, made on the CPU or on the GPU. */
OBLEA_API oblea_status oblea_tensor_copy(const oblea_object *tensor, int32_t device_type,
                                         oblea_object **copy, oblea_error **error);
/* The CUstream to name to a producer of CUDA arrays. Fails until a module for CUDA exists. */
OBLEA_API oblea_status oblea_cuda_stream(void **stream, oblea_error **error);

struct DLManagedTensorVersioned;
struct DLManagedTensor;

/* These take `managed` over, even if they fail. */
OBLEA_API oblea_status oblea_tensor_from_dlpack(struct DLManagedTensorVersioned *managed,
                                                oblea_object **tensor, oblea_error **error);
OBLEA_API oblea_status oblea_tensor_from_legacy_dlpack(struct DLManagedTensor *managed,
                                                       oblea_object **tensor, oblea_error **error);
/* `managed` holds the tensor until its deleter is called. The legacy form has no read-only flag,
 * and so refuses a read-only tensor. */
OBLEA_API oblea_status oblea_tensor_to_dlpack(oblea_object *tensor,
                                              struct DLManagedTensorVersioned **managed,
                                              oblea_error **error);
OBLEA_API oblea_status oblea_tensor_to_legacy_dlpack(oblea_object *tensor,
                                                     struct DLManagedTensor **managed,
                                                     oblea_error **error);
/* The same two for the tensor's memory on the GPU, which is then ready for use on any stream. They
 * fail while you can see its memory on the CPU, as those above do while you can see it on the GPU.
 */
OBLEA_API oblea_status oblea_tensor_to_cuda_dlpack(oblea_object *tensor,
                                                   struct DLManagedTensorVersioned **managed,
                                                   oblea_error **error);
OBLEA_API oblea_status oblea_tensor_to_legacy_cuda_dlpack(oblea_object *tensor,
                                                          struct DLManagedTensor **managed,
                                                          oblea_error **error);

#ifdef __cplusplus
}
#endif
/* NOLINTEND */

#endif
