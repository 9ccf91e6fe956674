/* What all functions that `oblea export` has compiled share. It copies this into each header. */
#ifndef OBLEA_EXPORT_H
#define OBLEA_EXPORT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* NOLINTBEGIN */
#ifdef __cplusplus
extern "C" {
#endif

typedef enum oblea_export_status {
  OBLEA_EXPORT_OK = 0,
  /* A pointer is null or not aligned, arrays overlap that must not, or the model is another
   * function's. */
  OBLEA_EXPORT_BAD_ARGUMENT = 1,
  /* A shape is not the exported one, or a number would need another plan. */
  OBLEA_EXPORT_WRONG_SHAPE = 2,
  /* This processor lacks instructions that the code uses. */
  OBLEA_EXPORT_WRONG_PROCESSOR = 3,
  /* The runtime library is not that of the `oblea` that wrote the object file. */
  OBLEA_EXPORT_WRONG_VERSION = 4,
  /* A checkpoint is missing, does not fit the model, or cannot be written. */
  OBLEA_EXPORT_BAD_CHECKPOINT = 5,
  /* The function failed, as at an `assert` or a wrong index, and has changed nothing. */
  OBLEA_EXPORT_RUN_ERROR = 6,
  OBLEA_EXPORT_OUT_OF_MEMORY = 7
} oblea_export_status;

/* Elements are always in row-major order, without gaps. */
typedef struct oblea_export_shape {
  int64_t rank;
  int64_t extents[8];
} oblea_export_shape;

/* One function with its weights and static fields. Its calls take turns; others run side by side.
 */
typedef struct oblea_export_model oblea_export_model;

/* Says what this thread's last failure was. The text is valid until its next one. */
const char *oblea_export_message(void);
/* For the whole process; the default is all cores. No result depends on it. */
void oblea_export_set_threads(int count);
/* Writes the model as `Checkpoint.save` does, for a function that changes it. */
oblea_export_status oblea_export_save(oblea_export_model *model, const char *checkpoint);
void oblea_export_close(oblea_export_model *model);

/* The rest is for the functions that `oblea export` writes. */

typedef struct oblea_export_program {
  const char *image;
  size_t image_bytes;
  /* Three for each kernel. */
  void (*const *code)(void);
  /* The function below, or null, which lets the linker drop the factorizations. */
  const void *(*find_routine)(const char *name);
} oblea_export_program;

const void *oblea_export_find_routine(const char *name);

typedef struct oblea_export_buffer {
  const void *data;
  /* Null for a scalar. */
  const oblea_export_shape *shape;
} oblea_export_buffer;

oblea_export_status oblea_export_open(const oblea_export_program *program, const char *checkpoint,
                                      const char *part, oblea_export_model **model);
oblea_export_status oblea_export_call(const oblea_export_program *program,
                                      oblea_export_model *model,
                                      const oblea_export_buffer *buffers);

#ifdef __cplusplus
}
#endif
/* NOLINTEND */

#endif
