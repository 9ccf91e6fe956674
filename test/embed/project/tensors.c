/* Tensors in the caller's memory. */
#include "support.h"

static const char source[] =
    "class Kept { static " TENSOR " tensor; }\n"
    "@Fuse " TENSOR " poly(" TENSOR " t) { return t * t + t; }\n"
    "@Jit " TENSOR " rows(" TENSOR " t) { return t.matmul(t.transpose()).sumAxis(1); }\n"
    "@Jit " TENSOR " running(" TENSOR " t) { return t.cumsum(0); }\n"
    "@Jit void increment(" TENSOR " t) { t.assign(t + 1); }\n"
    "void poke(" TENSOR " t) { t.set1(0, 7.0f); }\n"
    "@Jit void copy(" TENSOR " to, " TENSOR " from) { to.assign(from * 1); }\n"
    "void eagerCopy(" TENSOR " to, " TENSOR " from) { to.assign(from); }\n"
    "@Jit float32 watch(" TENSOR " a, " TENSOR " b) { a.assign(a + 1); return b.sum(); }\n"
    "@Jit int32 pun(" TENSOR " a, Tensor<int32> b) { a.assign(a + 1); return b.sum(); }\n"
    "" TENSOR " tail(" TENSOR " t) { return t.slice(0, 1, 3); }\n"
    "void keep(" TENSOR " t) { Kept.tensor = t; }\n"
    "@Jit float32 watchKept(" TENSOR " a) { a.assign(a + 1); return Kept.tensor.sum(); }\n"
    "boolean alike(Tensor<boolean> t) { return t.get1(0) == t.get1(1) && t.all(); }\n";

void case_layouts(void) {
  oblea_module *m = compile(source);
  float data[100];
  for (int i = 0; i < 100; ++i)
    data[i] = i;
  for (int stride = -2; stride <= 2; ++stride) {
    oblea_value t = strided(data + 50, 20, stride);
    oblea_value poly = call(m, "poly", &t, 1), running = call(m, "running", &t, 1);
    for (int i = 0, sum = 0; i < 20; ++i) {
      int x = 50 + i * stride;
      CHECK(element(poly, i) == x * x + x && element(running, i) == (sum += x));
    }
  }
  // [[5, 3, 1], [4, 2, 0]]
  oblea_tensor view = floats(data, 2, EXTENTS(2, 3), EXTENTS(-1, -2));
  view.byte_offset = 20;
  oblea_value rows = call(m, "rows", LIST(wrap(view)));
  CHECK(element(rows, 0) == 35 + 26 && element(rows, 1) == 26 + 20);
  OK(attempt(m, "increment", LIST(strided(data + 4, 2, -3))));
  CHECK(data[0] == 0 && data[1] == 2 && data[2] == 2 && data[4] == 5);

  oblea_value empty = wrap(floats(NULL, 2, EXTENTS(3, 0), EXTENTS(0, 0)));
  OK(attempt(m, "increment", &empty, 1));
  OK(oblea_tensor_view(call(m, "poly", &empty, 1).as.object, &view, NULL, &error));
  CHECK(view.ndim == 2 && view.shape[0] == 3 && view.shape[1] == 0);
  OK(attempt(m, "increment", LIST(wrap(floats(data, 0, NULL, NULL)))));
  CHECK(data[0] == 1);

  view = floats((char[]){2, 1}, 1, EXTENTS(2), NULL);
  view.dtype = (oblea_dtype){OBLEA_BOOL, 8, 1};
  CHECK(call(m, "alike", LIST(wrap(view))).as.integer == 1);
}

void case_unaligned(void) {
  oblea_module *m = compile(source);
  enum { COUNT = 3 << 20 };
  char *bytes = calloc(COUNT + 1, 4);
  for (int offset = 1; offset < 4; offset += 2) {
    memset(bytes, 0, 4 * COUNT + 4);
    oblea_value all = strided(bytes + offset, COUNT, 1);
    OK(attempt(m, "increment", &all, 1) || attempt(m, "poke", &all, 1));
    float ends[2];
    memcpy(ends, bytes + offset, 4);
    memcpy(ends + 1, bytes + offset + 4 * (COUNT - 1), 4);
    CHECK(ends[0] == 7 && ends[1] == 1 && bytes[0] == 0);
    OK(attempt(m, "copy", LIST(all, call(m, "poly", &all, 1))));
    CHECK(element(all, COUNT - 1) == 2 && element(call(m, "running", &all, 1), 2) == 60);
    oblea_value matrix = wrap(floats(bytes + offset + 4, 2, EXTENTS(40, 70), NULL));
    CHECK(element(call(m, "rows", &matrix, 1), 39) == 4 * 70 * 40);
  }
}

void case_read_only(void) {
  oblea_module *m = compile(source);
  float data[] = {1, 2, 3};
  oblea_tensor view = floats(data, 1, EXTENTS(3), NULL);
  oblea_object *locked;
  OK(oblea_tensor_wrap(&view, OBLEA_TENSOR_READ_ONLY, NULL, NULL, &locked, &error));
  oblea_value all[] = {oblea_object_value(locked), strided(data, 3, 0),
                       call(m, "tail", LIST(oblea_object_value(locked))),
                       wrap(floats(data, 2, EXTENTS(2, 2), EXTENTS(1, 1)))};
  for (int i = 0; i < 4; ++i) {
    OK(attempt(m, "poly", all + i, 1));
    FAILS(attempt(m, "increment", all + i, 1), OBLEA_RUN_ERROR, "SHAPE", "passed in as such");
    FAILS(attempt(m, "poke", all + i, 1), OBLEA_RUN_ERROR, "SHAPE", "read-only");
  }
  CHECK(data[0] == 1 && data[1] == 2);

  struct DLManagedTensorVersioned *managed;
  struct DLManagedTensor *legacy;
  uint32_t flags;
  OK(oblea_tensor_to_dlpack(locked, &managed, &error));
  OK(oblea_tensor_from_dlpack(managed, &locked, &error));
  OK(oblea_tensor_view(locked, &view, &flags, &error));
  CHECK(view.data == data && flags == OBLEA_TENSOR_READ_ONLY);
  FAILS(oblea_tensor_to_legacy_dlpack(locked, &legacy, &error), OBLEA_ARGUMENT_ERROR, "TYPE",
        "read-only");
}

void case_aliases(void) {
  oblea_module *m = compile(source);
  float data[200];
  // The first is apart, so that the later ones meet a plan that they must not use.
  const int shifts[] = {70, 1, -1, 0, 39};
  for (int turn = 0; turn < 10; ++turn) {
    int shift = shifts[turn % 5];
    for (int i = 0; i < 200; ++i)
      data[i] = i;
    OK(attempt(m, turn < 5 ? "copy" : "eagerCopy",
               LIST(strided(data + 50 + shift, 40, 1), strided(data + 50, 40, 1))));
    for (int i = 0; i < 40; ++i)
      CHECK(data[50 + shift + i] == 50 + i);
  }
  OK(attempt(m, "copy", LIST(strided(data, 40, 1), strided(data + 39, 40, -1))));
  CHECK(data[0] == 39 && data[39] == 0);

  memset(data, 0, sizeof(data));
  CHECK(call(m, "watch", LIST(strided(data, 4, 1), strided(data + 4, 4, 1))).as.real == 0);
  CHECK(call(m, "watch", LIST(strided(data, 4, 1), strided(data + 2, 4, 1))).as.real == 4);
  OK(attempt(m, "keep", LIST(strided(data, 1, 1))));
  CHECK(call(m, "watchKept", LIST(strided(data, 4, 1))).as.real == 3);

  // Oblea's own memory, come back as the caller's.
  oblea_value own = call(m, "poly", LIST(strided(data + 100, 4, 1)));
  oblea_tensor view;
  OK(oblea_tensor_view(own.as.object, &view, NULL, &error));
  CHECK(call(m, "watch", LIST(own, wrap(view))).as.real == 4);

  view.dtype.code = OBLEA_INT;
  FAILS(attempt(m, "pun", LIST(own, wrap(view))), OBLEA_RUN_ERROR, "TRANSFORM_UNSUPPORTED_BODY",
        "different elements");
  FAILS(attempt(m, "watch", LIST(strided(data, 4, 1), strided((char *)data + 2, 4, 1))),
        OBLEA_RUN_ERROR, "TRANSFORM_UNSUPPORTED_BODY", "different elements");
}

static void count(void *releases) { ++*(int *)releases; }

void case_ownership(void) {
  oblea_module *m = compile(source);
  float data[] = {1, 2, 3};
  int releases = 0;
  oblea_tensor view = floats(data, 1, EXTENTS(3), NULL);
  oblea_object *tensor;
  OK(oblea_tensor_wrap(&view, 0, count, &releases, &tensor, &error));
  oblea_value tail = call(m, "tail", LIST(oblea_object_value(tensor)));
  oblea_release(tensor);
  OK(oblea_tensor_view(tail.as.object, &view, NULL, &error));
  CHECK(view.data == data + 1 && oblea_tensor_context(tail.as.object, count) == &releases);

  struct DLManagedTensor *legacy;
  OK(oblea_tensor_to_legacy_dlpack(tail.as.object, &legacy, &error));
  drop(tail);
  OK(oblea_tensor_from_legacy_dlpack(legacy, &tensor, &error));
  OK(attempt(m, "keep", LIST(oblea_object_value(tensor))));
  oblea_release(tensor);
  CHECK(releases == 0);
  oblea_module_free(m);
  CHECK(releases == 1);
}

void case_bad_tensors(void) {
  float data[2];
  oblea_tensor views[] = {floats(data, 9, EXTENTS(1, 1, 1, 1, 1, 1, 1, 1, 1), NULL),
                          floats(data, 1, EXTENTS(-1), NULL),
                          floats(data, -1, NULL, NULL),
                          floats(data, 1, EXTENTS(3), EXTENTS(INT64_MIN)),
                          floats(NULL, 1, EXTENTS(2), NULL),
                          floats(data, 1, NULL, NULL),
                          {data, 2, 0, 0, {OBLEA_FLOAT, 32, 1}, NULL, NULL, 0},
                          {data, 1, 0, 0, {OBLEA_UINT, 16, 1}, NULL, NULL, 0}};
  const char *codes[] = {"SHAPE", "SHAPE", "SHAPE", "SHAPE", "NULL", "NULL", "DEVICE", "TYPE"};
  oblea_object *tensor;
  for (int i = 0, releases = 0; i < 8; ++i) {
    FAILS(oblea_tensor_wrap(views + i, 0, count, &releases, &tensor, &error), OBLEA_ARGUMENT_ERROR,
          codes[i], "");
    CHECK(!tensor && releases == i + 1);
  }
  views[7].dtype = (oblea_dtype){OBLEA_FLOAT, 64, 1};
  FAILS(attempt(compile(source), "poly", LIST(wrap(views[7]))), OBLEA_ARGUMENT_ERROR, "TYPE",
        "convert the tensor to float32");
}

void case_packed(void) {
  oblea_module *m = compile(source);
  // Records of a byte and a float.
  char records[15] = {0};
  oblea_tensor view = floats(records + 1, 1, EXTENTS(3), EXTENTS(5));
  oblea_object *packed;
  OK(oblea_tensor_wrap(&view, OBLEA_TENSOR_BYTE_STRIDES, NULL, NULL, &packed, &error));
  oblea_value tail = call(m, "tail", LIST(oblea_object_value(packed)));
  OK(attempt(m, "increment", &tail, 1));
  float last;
  memcpy(&last, records + 11, 4);
  CHECK(last == 1 && !records[4] && !records[10]);

  FAILS(oblea_tensor_view(tail.as.object, &view, NULL, &error), OBLEA_ARGUMENT_ERROR, "TYPE",
        "oblea_tensor_map");
  int64_t strideBytes;
  OK(oblea_tensor_map(tail.as.object, &view, NULL, &strideBytes, &error));
  CHECK(view.data == records + 6 && view.shape[0] == 2 && view.strides[0] * strideBytes == 5);
  oblea_tensor_unmap(tail.as.object);
}
