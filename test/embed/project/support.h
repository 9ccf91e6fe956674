/* Shorthands for the cases. Each ends the process at the first thing that is wrong. */
#ifndef SUPPORT_H
#define SUPPORT_H

#include <oblea.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

extern __thread oblea_error *error;

#define CHECK(condition) ((condition) ? (void)0 : complain(__FILE__, __LINE__, #condition))
#define OK(call) CHECK((call) == OBLEA_OK)
#define FAILS(call, status, code, words) CHECK((call) == (status) && says(code, words))
#define LIST(...)                                                                                  \
  (oblea_value[]){__VA_ARGS__}, sizeof((oblea_value[]){__VA_ARGS__}) / sizeof(oblea_value)
#define EXTENTS(...) ((int64_t[]){__VA_ARGS__})
#define SAME(left, right) (strcmp(left, right) == 0)

#define TENSOR "Tensor<float32>"

void complain(const char *file, int line, const char *what);
/* Whether `error` has this code, after CAJETA_ERROR_, and these words. If so, frees it. */
int says(const char *code, const char *words);

oblea_module *compile(const char *source);
const oblea_function *find(oblea_module *module, const char *name);
oblea_status attempt(oblea_module *module, const char *name, const oblea_value *arguments,
                     size_t count);
oblea_value call(oblea_module *module, const char *name, const oblea_value *arguments,
                 size_t count);

oblea_tensor floats(void *data, int32_t rank, const int64_t *shape, const int64_t *strides);
oblea_value wrap(oblea_tensor view);
oblea_value strided(void *data, int64_t count, int64_t stride);
/* Of a float32 vector. */
float element(oblea_value tensor, int64_t index);
oblea_value field(oblea_value object, const char *name);
void drop(oblea_value value);

#endif
