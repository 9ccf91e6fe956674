/* Fits a line by gradient descent. Oblea computes the gradient; the weights stay in a C array. */
#include <oblea.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char source[] =
    "@Grad static float32 loss(Tensor<float32> w, Tensor<float32> x, Tensor<float32> y) {\n"
    "    var miss = w.index(0, 0) * x + w.index(0, 1) - y;\n"
    "    return Tensor.mean(miss * miss);\n"
    "}\n";

static oblea_error *error;

static void check(oblea_status status) {
  if (status != OBLEA_OK) {
    fputs(oblea_error_text(error), stderr);
    exit(1);
  }
}

static oblea_value vector(float *data, int64_t count) {
  oblea_tensor view = {data, OBLEA_DEVICE_CPU, 0, 1, {OBLEA_FLOAT, 32, 1}, &count, NULL, 0};
  oblea_object *tensor;
  check(oblea_tensor_wrap(&view, 0, NULL, NULL, &tensor, &error));
  return oblea_object_value(tensor);
}

int main(void) {
  float w[] = {0, 0};
  float x[] = {-1, 0, 1, 2};
  float y[] = {-1, 2, 5, 8};
  oblea_module *module;
  const oblea_function *loss;
  check(oblea_compile(source, strlen(source), NULL, &module, &error));
  check(oblea_module_find(module, "loss", &loss, &error));

  oblea_value arguments[] = {vector(w, 2), vector(x, 4), vector(y, 4)};
  for (int step = 0; step < 200; ++step) {
    oblea_value result, grads;
    oblea_tensor view;
    check(oblea_call(loss, arguments, 3, 0, &result, &error));
    check(oblea_object_field(result.as.object, "grads", &grads, &error));
    check(oblea_tensor_view(grads.as.object, &view, NULL, &error));
    for (int i = 0; i < 2; ++i)
      w[i] -= 0.1f * ((const float *)view.data)[i * view.strides[0]];
    oblea_release(grads.as.object);
    oblea_release(result.as.object);
  }
  printf("y = %.3f x + %.3f\n", w[0], w[1]);

  for (int i = 0; i < 3; ++i)
    oblea_release(arguments[i].as.object);
  oblea_module_free(module);
  return 0;
}
