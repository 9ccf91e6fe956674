/* Classifies one picture of 28 by 28 bytes from standard input. README.md has the commands. */
#include "digit.h"

#include <stdio.h>

int main(int argc, char **argv) {
  uint8_t pixels[28 * 28];
  if (argc != 2 || fread(pixels, 1, sizeof pixels, stdin) != sizeof pixels) {
    fprintf(stderr, "usage: %s CHECKPOINT < PIXELS, which are 784 bytes\n", argv[0]);
    return 2;
  }
  oblea_export_shape shape = {2, {28, 28}};
  oblea_export_model *model = NULL;
  int64_t digit = 0;
  float chance = 0;
  /* A Trainer saves its model under this name. */
  int failed = digit_open(argv[1], "model", &model) ||
               digit_call(model, pixels, shape, &digit, &chance);
  if (failed)
    fprintf(stderr, "%s\n", oblea_export_message());
  else
    printf("%d (%.1f%%)\n", (int)digit, 100 * chance);
  oblea_export_close(model);
  return failed;
}
