/* Modules, functions, values and errors. */
#include "support.h"

#define INTEGER oblea_integer_value
#define REAL oblea_real_value

void case_scalars(void) {
  oblea_module *m = compile(
      "int32 less(int32 a, uint8 b) { return a - b; }\n"
      "boolean not(boolean b) { return !b; }\n"
      "float16 half(float16 x) { return x; }\n"
      "@Jit float64 mix(float32 a, int64 b, float64 c) { return (float64) a * (float64) b + c; }\n"
      "@Grad float64 scaled(float64 x, float64 by = 3) { return x * by; }\n"
      "void nothing() {}\n");
  CHECK(call(m, "less", LIST(INTEGER(-5), INTEGER(200))).as.integer == -205);
  oblea_value truth = call(m, "not", LIST(oblea_bool_value(0)));
  CHECK(truth.tag == OBLEA_VALUE_BOOL && truth.as.integer == 1);
  CHECK(call(m, "half", LIST(REAL(0.1))).as.real == 0.0999755859375);
  CHECK(call(m, "half", LIST(INTEGER(-2049))).as.real == -2048);
  CHECK(call(m, "mix", LIST(REAL(1.5), INTEGER(4), INTEGER(1))).as.real == 7);
  CHECK(call(m, "nothing", NULL, 0).tag == OBLEA_VALUE_NONE);
  CHECK(oblea_function_required_count(find(m, "scaled")) == 1);
  CHECK(field(call(m, "scaled", LIST(REAL(2))), "grads").as.real == 3);
  CHECK(field(call(m, "scaled", LIST(REAL(2), REAL(5))), "grads").as.real == 5);

  FAILS(attempt(m, "less", LIST(INTEGER(1), INTEGER(256))), OBLEA_ARGUMENT_ERROR, "TYPE",
        "parameter 'b' of less needs uint8, not the integer 256");
  FAILS(attempt(m, "less", LIST(REAL(1), INTEGER(1))), OBLEA_ARGUMENT_ERROR, "TYPE", "real");
  FAILS(attempt(m, "less", LIST(INTEGER(1))), OBLEA_ARGUMENT_ERROR, "TYPE", "2 arguments, not 1");
  FAILS(attempt(m, "scaled", NULL, 0), OBLEA_ARGUMENT_ERROR, "TYPE", "1 to 2 arguments, not 0");
  FAILS(oblea_call(NULL, NULL, 0, 0, NULL, &error), OBLEA_ARGUMENT_ERROR, "NULL", "function");
  CHECK(oblea_call(NULL, NULL, 0, 0, NULL, NULL) == OBLEA_ARGUMENT_ERROR);
}

void case_lookup(void) {
  oblea_module *m = compile("class A { static void f() {} static void g() {} void own() {} }\n"
                            "class B { static void f() {} private static void hidden() {} }\n"
                            "<E> E any(E x) { return x; }\n"
                            "int32 two(int32 x) { return 1; }\n"
                            "int32 two(int32 x, " TENSOR " y) { return 2; }\n"
                            "/// Squares\n/// each.\n@Vmap\n@Grad\n"
                            "float32 each(float32 x) { return x * x; }\n");
  const char *names[] = {"A.f", "A.g", "B.f", "any", "each", "two"};
  CHECK(oblea_module_function_count(m) == 6 && !oblea_module_function_name(m, 6));
  for (int i = 0; i < 6; ++i)
    CHECK(SAME(oblea_module_function_name(m, i), names[i]));
  CHECK(find(m, "g") == find(m, "A.g"));
  CHECK(oblea_function_parameter_count(find(m, "two(int32," TENSOR ")")) == 2);
  CHECK(call(m, "two(int32)", LIST(INTEGER(0))).as.integer == 1);

  const oblea_function *each = find(m, "each");
  CHECK(SAME(oblea_function_doc(each), "Squares\neach."));
  CHECK(SAME(oblea_function_parameter_name(each, 0), "x"));
  CHECK(SAME(oblea_type_name(oblea_function_parameter_type(each, 0)), "float32[]"));
  const oblea_type *pair = oblea_type_item(oblea_function_result_type(each));
  CHECK(SAME(oblea_type_field_name(pair, 1), "grads"));
  CHECK(oblea_type_dtype(oblea_type_field_type(pair, 1)).bits == 32);

  const char *refused[][3] = {{"f", "NAME", "'A.f' or 'B.f'"}, {"hidden", "NAME", "no function"},
                              {"any", "TYPE", "generic"},      {"two", "TYPE", "overloaded"},
                              {"A.own", "TYPE", "instance"},   {"", "NAME", "no function"}};
  for (int i = 0; i < 6; ++i)
    FAILS(oblea_module_find(m, refused[i][0], &each, &error), OBLEA_ARGUMENT_ERROR, refused[i][1],
          refused[i][2]);
  CHECK(oblea_module_overload(m, "two", 1) && !oblea_module_overload(m, "two", 2));
  CHECK(!oblea_module_overload(m, "tw", 0) && !oblea_module_overload(m, "any", 0));

  const oblea_function *failing = find(compile("int32 f(int32 n) { return 1 / n; }"), "f");
  OK(oblea_call(failing, LIST(INTEGER(0)), OBLEA_CALL_ONLY_CHECK, NULL, &error));
  FAILS(oblea_call(failing, LIST(REAL(0)), OBLEA_CALL_ONLY_CHECK, NULL, &error),
        OBLEA_ARGUMENT_ERROR, "TYPE", "needs int32");
}

void case_members(void) {
  oblea_module *m = compile("class Box {\n"
                            "  int32 n;\n"
                            "  Box(int32 n) { this.n = n; }\n"
                            "  int32 plus(int32 more) { return n + more; }\n"
                            "  private int32 hidden() { return n; }\n"
                            "}\n"
                            "<E extends Float> E half(E x) { return x / 2; }\n");
  const oblea_function *function;
  oblea_value box;
  oblea_value result;
  CHECK(SAME(oblea_module_class_name(m, 0), "Box") && !oblea_module_class_name(m, 1));
  OK(oblea_module_member(m, NULL, "Box", 0, &function, &error));
  OK(oblea_call(function, LIST(INTEGER(40)), 0, &box, &error));
  const oblea_type *type = oblea_object_type(box.as.object);
  OK(oblea_module_member(m, type, "plus", 0, &function, &error));
  OK(oblea_call(function, LIST(box, INTEGER(2)), 0, &result, &error));
  CHECK(result.as.integer == 42);
  OK(oblea_module_member(m, type, "plus", 1, &function, &error));
  CHECK(!function);
  oblea_module_member(m, type, "hidden", 0, &function, NULL);
  CHECK(!function);

  OK(oblea_module_instantiate(m, NULL, "half", "float64 _", &function, &error));
  CHECK(SAME(oblea_type_name(oblea_function_result_type(function)), "float64"));
  OK(oblea_call(function, LIST(REAL(5)), 0, &result, &error));
  CHECK(result.as.real == 2.5);
  CHECK(oblea_module_instantiate(m, NULL, "half", "String _", &function, NULL) != OBLEA_OK);
  drop(box);
}

void case_diagnostics(void) {
  oblea_module *m;
  oblea_options options = OBLEA_OPTIONS_INIT;
  options.name = "mine.oblea";
  const char wrong[] = "int32 f() {\n  return nope; }\nint32 g() { return \"\"; }";
  CHECK(oblea_compile(wrong, strlen(wrong), &options, &m, &error) == OBLEA_COMPILE_ERROR && !m);
  const oblea_diagnostic *first = oblea_error_at(error, 0);
  CHECK(oblea_error_count(error) == 2 && oblea_error_at(error, 1)->line == 3);
  CHECK(SAME(first->file, "mine.oblea") && first->line == 2 && first->column == 10);
  CHECK(first->end_column == 14 && strstr(first->rendered, "2 |   return nope; }"));
  CHECK(says("NAME", "nope"));
  FAILS(oblea_compile("\xff", 1, NULL, &m, &error), OBLEA_COMPILE_ERROR, "SYNTAX", "UTF-8");
  FAILS(oblea_compile_file("missing.oblea", NULL, &m, &error), OBLEA_COMPILE_ERROR, "NAME", "read");

  struct {
    oblea_options known;
    int64_t later;
  } newer = {OBLEA_OPTIONS_INIT, 0};
  newer.known.size = sizeof(newer);
  OK(oblea_compile(NULL, 0, &newer.known, &m, &error));
  newer.later = 1;
  FAILS(oblea_compile(NULL, 0, &newer.known, &m, &error), OBLEA_ARGUMENT_ERROR, "TYPE", "later");

  m = compile("int32 inner(int32 n) { return 1 / n; }\n"
              "int32 outer() { return inner(0); }\n"
              "int32 endless(int32 n) { return endless(n + 1) + 1; }\n"
              "void quit() { System.exit(3); }\n"
              "@Jit " TENSOR " add(" TENSOR " a, " TENSOR " b) { return a + b; }\n");
  CHECK(attempt(m, "outer", NULL, 0) == OBLEA_RUN_ERROR);
  first = oblea_error_at(error, 0);
  CHECK(first->line == 1 && first->note_count == 2 && first->notes[1]->line == 2);
  CHECK(says("ARITHMETIC", "zero"));
  FAILS(attempt(m, "endless", LIST(INTEGER(0))), OBLEA_RUN_ERROR, "STACK_OVERFLOW", "");
  CHECK(attempt(m, "quit", NULL, 0) == OBLEA_RUN_ERROR && oblea_error_exit_status(error) == 3);
  CHECK(says("EXIT", ""));
  float data[3] = {0};
  CHECK(attempt(m, "add", LIST(strided(data, 2, 1), strided(data, 3, 1))) == OBLEA_RUN_ERROR);
  CHECK(oblea_error_at(error, 0)->line == 5 && says("SHAPE", "[2]"));
  FAILS(attempt(m, "add", LIST(oblea_object_value(NULL), strided(data, 3, 1))), OBLEA_RUN_ERROR,
        "NULL", "");
  FAILS(oblea_module_run(m, &error), OBLEA_COMPILE_ERROR, "NAME", "nothing to run");
}

void case_objects(void) {
  const char source[] = "class Base { String name = \"literal\"; }\n"
                        "class Model extends Base { " TENSOR " w = Tensor.of([1.0f, 2.0f]); }\n"
                        "Model make() { return heap Model(); }\n"
                        "String nameOf(Base b, String end) { return b.name + end; }\n"
                        "@Grad float32 loss(Model m) { return Tensor.sum(m.w * m.w); }\n"
                        "@Jit " TENSOR " total(" TENSOR "[] all) { return all[0] + all[1]; }\n"
                        "(int64) -> int64 adder(int64 n) { return x -> x + n; }\n"
                        "int64 twice((int64) -> int64 f) { return f(f(0)); }\n"
                        "int32 other((int32) -> int32 f) { return f(0); }\n";
  oblea_module *m = compile(source);
  oblea_value model = call(m, "make", NULL, 0);
  oblea_object *end;
  size_t length;
  OK(oblea_string_new("\xc3\xa9", 2, &end, &error));
  const char *text =
      oblea_string_text(call(m, "nameOf", LIST(model, oblea_object_value(end))).as.object, &length);
  CHECK(length == 9 && memcmp(text, "literal\xc3\xa9", 9) == 0);
  FAILS(oblea_string_new("\xc3", 1, &end, &error), OBLEA_ARGUMENT_ERROR, "DATA", "UTF-8");

  float data[] = {3, 4};
  OK(oblea_object_set(model.as.object, 1, strided(data, 2, 1), &error));
  FAILS(oblea_object_set(model.as.object, 1, REAL(1), &error), OBLEA_ARGUMENT_ERROR, "TYPE", "'w'");
  FAILS(oblea_object_set(model.as.object, 2, REAL(1), &error), OBLEA_ARGUMENT_ERROR, "INDEX", "2");
  oblea_value result = call(m, "loss", LIST(model));
  oblea_value grads = field(result, "grads");
  CHECK(field(call(m, "loss", LIST(grads)), "value").as.real == 100);

  oblea_object *array;
  OK(oblea_object_new(oblea_function_parameter_type(find(m, "total"), 0),
                      LIST(field(model, "w"), field(grads, "w")), &array, &error));
  CHECK(element(call(m, "total", LIST(oblea_object_value(array))), 1) == 12);
  oblea_value adder = call(m, "adder", LIST(INTEGER(21)));
  CHECK(call(m, "twice", LIST(adder)).as.integer == 42);
  FAILS(attempt(m, "other", LIST(adder)), OBLEA_ARGUMENT_ERROR, "TYPE", "not (int64) -> int64");
  FAILS(attempt(m, "loss", LIST(result)), OBLEA_ARGUMENT_ERROR, "TYPE", "not GradResult");
  FAILS(attempt(compile(source), "loss", LIST(model)), OBLEA_ARGUMENT_ERROR, "TYPE", "another");

  // Only the objects are left of these modules.
  m = compile(source);
  model = call(m, "make", NULL, 0);
  oblea_value name = field(model, "name");
  oblea_module_free(m);
  oblea_module_free(compile(source));
  CHECK(SAME(oblea_type_name(oblea_object_type(model.as.object)), "Model"));
  oblea_value w = field(model, "w");
  drop(model);
  oblea_module_free(compile(source));
  CHECK(element(w, 1) == 2 && memcmp(oblea_string_text(name.as.object, NULL), "literal", 7) == 0);
}

static void collect(void *context, int32_t stream, const char *text, size_t length) {
  sprintf(strchr(context, 0), "%d:%.*s", stream, (int)length, text);
}

void case_printing(void) {
  char printed[100] = "";
  oblea_options options = OBLEA_OPTIONS_INIT;
  options.print = collect;
  options.print_context = printed;
  const char source[] = "void warn() { System.stderr.print(2); } System.stdout.println(1);";
  oblea_module *m;
  OK(oblea_compile(source, strlen(source), &options, &m, &error));
  OK(attempt(m, "warn", NULL, 0));
  OK(oblea_module_run(m, &error));
  CHECK(SAME(printed, "2:21:1\n"));
}

/* The test has written the files. */
void case_imports(void) {
  const char *folders[] = {"shelf"};
  oblea_options options = OBLEA_OPTIONS_INIT;
  oblea_module *m;
  FAILS(oblea_compile_file("app/main.oblea", &options, &m, &error), OBLEA_COMPILE_ERROR, "NAME",
        "a.Far");
  options.import_folders = folders;
  options.import_folder_count = 1;
  OK(oblea_compile_file("app/main.oblea", &options, &m, &error));
  CHECK(call(m, "sum", NULL, 0).as.integer == 3);
  size_t length;
  CHECK(oblea_module_import_count(m) == 2 && SAME(oblea_module_import_path(m, 1), "a/Far.oblea"));
  CHECK(SAME(oblea_module_import_text(m, 1, &length), "int32 far() { return 2; }") && length == 25);
}

void case_quickness(void) {
  const char source[] = "@Jit " TENSOR " f(" TENSOR " t) { return t * t + t; }\n"
                        "" TENSOR " host(" TENSOR " t) { return t; }";
  oblea_module *m = compile(source);
  static float data[1 << 20];
  oblea_value small = strided(data, 1024, 1), large = strided(data, 1 << 20, 1);
  const uint32_t quick = OBLEA_CALL_ONLY_IF_QUICK;
  CHECK(oblea_call(find(m, "f"), &small, 1, quick, NULL, &error) == OBLEA_NOT_QUICK && !error);
  CHECK(oblea_counter("plans") == 0 && SAME(oblea_counter_name(0), "tensorAllocations"));
  OK(attempt(m, "f", &small, 1) || attempt(m, "f", &large, 1) || attempt(m, "host", &small, 1));
  OK(oblea_call(find(m, "f"), &small, 1, quick, NULL, &error));
  CHECK(oblea_call(find(m, "f"), &large, 1, quick, NULL, &error) == OBLEA_NOT_QUICK);
  CHECK(oblea_call(find(m, "host"), &small, 1, quick, NULL, &error) == OBLEA_NOT_QUICK);
  CHECK(oblea_counter("kernelLaunches") == 3 && oblea_counter("tensorAllocations") == 3);

  oblea_options options = OBLEA_OPTIONS_INIT;
  options.no_fusion = 1;
  OK(oblea_compile(source, strlen(source), &options, &m, &error));
  OK(attempt(m, "f", &small, 1));
  CHECK(oblea_counter("kernelLaunches") == 5);
}
