"""The REPL over pipes: what inputs do, and what errors leave behind."""

import re
import subprocess
from pathlib import Path

import pytest


@pytest.fixture
def repl(oblea, tmp_path):
    return lambda *lines: oblea(stdin="\n".join(lines) + "\n", cwd=tmp_path)


@pytest.fixture
def values(repl):
    """The echoed values, without their types, of a session that must have no errors."""

    def run(*lines):
        result = repl(*lines)
        assert (result.returncode, result.stderr) == (0, "")
        return echoed(result)

    return run


def echoed(result):
    return [line.split(" : ")[0] for line in result.stdout.splitlines()]


@pytest.mark.parametrize("command", [[], ["repl"], ["--threads=1"], ["repl", "--threads=1"]])
def test_no_prompt_or_banner(oblea, command):
    result = oblea(*command, stdin="1 + 2")
    assert (result.returncode, result.stdout, result.stderr) == (0, "3 : int32\n", "")


@pytest.mark.parametrize(
    ("text", "notes"),
    [
        ("Tensor.ones([2]).sum(axis=0)", []),
        ("var a = [1 : 2]", []),
    ],
)
def test_advice_that_does_not_fit_is_left_out(repl, text, notes):
    errors = repl(text).stderr
    assert "error[" in errors
    assert [note.strip() for note in errors.split("note: ")[1:]] == notes


def test_a_matrix_is_shown_as_aligned_rows(repl):
    assert repl("Tensor.of([[1.5, -20], [300, 4]])").stdout.splitlines() == [
        "[[1.5, -20],",
        " [300,   4]] : Tensor<float64> [2, 2]",
    ]


def test_a_large_matrix_is_cut_to_fit(repl):
    lines = repl("Tensor.arange(1_000_000).reshape([1000, 1000])").stdout.splitlines()
    assert len(lines) < 24 and max(map(len, lines)) <= 80
    assert re.fullmatch(r"\[\[ +0, +1,.* \.\.\.,.* 999\],", lines[0])
    assert " ...," in lines and "999999]]" in "".join(lines[-2:])


def test_the_last_value_stays_through_errors_and_statements(repl):
    result = repl("6", "_ * 7", "var n = 0", "_ / n", "missing", '"is " + _', "_.length()")
    assert result.stdout.splitlines() == [
        "6 : int32",
        "42 : int32",
        '"is 42" : String',
        "5 : int32",
    ]


@pytest.mark.parametrize(
    ("name", "part"),
    [
        ("take", "Negative indices count"),
        ("Tensor.matmul", "`a @ b`"),
        ("Linear", "heap Linear(int64 inputs, int64 outputs, int64 seed)"),
        ("Jvp", "direction"),
        ("mine", "float32 mine(float32 x"),
    ],
)
def test_help_describes_a_name(repl, name, part):
    assert part in repl("float32 mine(float32 x) { return x; }", f":help {name}").stdout


def test_echo_shows_type_and_shape(repl):
    result = repl(
        "var t = Tensor.of([1.0f, 2.0f], [1, 2])", "t", '"año 東京";', "[1.5, 2]", "t = t"
    )
    assert result.stdout.splitlines() == [
        "[[1, 2]] : Tensor<float32> [1, 2]",
        '"año 東京" : String',
        "[1.5, 2] : float64[]",
    ]


@pytest.mark.parametrize(
    "text",
    [
        "7;",
        "7 // a comment with (",
        "3 +\n4",
        "Math.max(\n1,\n\n7)",
        "/* {\n*/ 7",
        '"({[\\"// ".length()',
        "\ufeff7\r",
        "// only a comment\n\n7",
        "int32 f()\n{\nreturn 7;\n}\nf()",
        "class C\n{\nint32 n = 7;\n}\nheap C().n",
        "@NoGrad\nint32 f() { return 7; }\nf()",
        "int32 n = 0\nfor (int32 i = 0; i < 7; i++)\nn++\nn",
        "int32 n = 7\nif (n < 0)\nn = 0\nn",
        "int32 n = 0\nif (n > 0) {\n} else\nn = 7\nn",
        "int32 n = 0\ndo { n++; }\nwhile (n < 7)\nn",
        "import cajeta.math.*\n7",
    ],
)
def test_where_an_input_ends(values, text):
    assert values(text) == ["7"]


def test_a_new_object_is_not_the_head_of_a_function(values):
    assert values("class C {}", "heap C()", "7")[1:] == ["7"]


def test_input_that_ends_too_early(repl):
    result = repl("1", "f(1,")
    assert (result.returncode, echoed(result)) == (2, ["1"])
    assert result.stderr.startswith("<input 2>:1:")


def test_else_on_its_own_line_is_explained(repl):
    assert "put 'else' on the line where it ends" in repl("if (true) {}", "else {}").stderr


def test_bytes_that_are_no_text(oblea_path):
    result = subprocess.run([oblea_path], input=b'"\xff"\na\0b\n7\n', capture_output=True)
    assert result.stdout == b"7 : int32\n"
    assert result.stderr.count(b"CAJETA_ERROR_SYNTAX") == 2


def test_variables_persist_and_can_be_declared_again(values):
    lines = ["var x = 1", "x += 2", "x", 'var x = "n" + x', "x", "int32 a = 1, b = 2", "a + b"]
    assert values(*lines) == ["3", '"n3"', "3"]


def test_a_replaced_variable_is_freed(values):
    lines = ["var a = [1]", "int64 live = Cajeta.liveCount()", "var a = 0"]
    assert values(*lines, "Cajeta.liveCount() - live") == ["-1"]


def test_a_compile_error_changes_nothing(repl):
    result = repl(
        "var x = 1",
        "int32 f() { return 1; }",
        "class C { int32 n = 1; }",
        'x = 2; var x = "s"; var y = 2; int32 f() { return 2; } class C {} class D {} wrong',
        "x + f() + heap C().n",
        "y",
        "heap D()",
    )
    assert (result.returncode, echoed(result)) == (2, ["3"])
    assert [line.split(":")[0] for line in result.stderr.splitlines() if "error[" in line] == [
        "<input 4>",
        "<input 6>",
        "<input 7>",
    ]


def test_a_run_time_error_keeps_what_ran(repl):
    result = repl("var x = 1", "var a = 2; var x = [1][3]; var b = 3", "a + x", "b")
    assert echoed(result) == ["3"]
    assert "<input 2>:1:20: error[CAJETA_ERROR_INDEX]" in result.stderr
    assert "unknown name 'b'" in result.stderr


def test_a_trace_quotes_an_earlier_input(repl):
    result = repl("int32 f(int32 n) { return 1 / n; }", "f(0)", "7")
    assert (result.returncode, echoed(result)) == (1, ["7"])
    assert "return 1 / n;" in result.stderr
    assert "called from the script at <input 2>:1:1" in result.stderr


def test_endless_recursion_is_survived(repl):
    result = repl("var x = 7", "String f(String s) { return f(s).trim(); }", 'f("")', "x")
    assert echoed(result) == ["7"]
    assert "STACK_OVERFLOW" in result.stderr


def test_a_transform_error_is_reported_each_time_and_no_more(repl):
    fuse = "var g = Fuse(f)"
    result = repl("void f() { System.stdout.println(1); }", fuse, "7", fuse)
    assert echoed(result) == ["7"]
    assert result.stderr.count("error[CAJETA_ERROR_TRANSFORM_NOT_FUSIBLE]") == 2


def test_callers_follow_a_redefined_function(values):
    def define(n):
        return f"int32 f() {{ return {n}; }}"

    lines = [define(1), "int32 g() { return 10 * f(); }", "var h = () -> f()", "g() + h()"]
    assert values(*lines, define(2), "g() + h()", define(3), "g() + h()") == ["11", "22", "33"]


def test_transforms_follow_a_redefined_function(values):
    assert values(
        "float32 f(float32 x) { return x * x; }",
        "var g = Grad(f)",
        "g(3).grads",
        "float32 f(float32 x) { return x * x * x; }",
        "g(3).grads",
    ) == ["6", "27"]


def test_other_parameters_make_an_overload(values):
    lines = ["int32 f(int32 n) { return 1; }", "int32 f(String s) { return 2; }"]
    assert values(*lines, 'f(0) + f("")') == ["3"]


def test_callers_follow_a_new_result_type(values):
    lines = ["int32 f() { return 1; }", 'String g() { return "" + f(); }']
    assert values(*lines, "float64 f() { return 2.5; }", "g()") == ['"2.5"']


def test_a_caller_that_no_longer_fits_fails_until_it_does(repl):
    lines = ["int32 f() { return 1; }", "int32 g() { return f(); }"]
    lines += ['String h() { return "" + f(); }', 'String f() { return "s"; }']
    result = repl(*lines, "g()", "h()", "int32 f() { return 3; }", "g()")
    assert (result.returncode, echoed(result)) == (1, ['"s"', "3"])
    assert result.stderr.startswith("<input 2>:1:20: warning[CAJETA_ERROR_TYPE]")
    assert "<input 2>:1:20: error[CAJETA_ERROR_TYPE]: this no longer fits" in result.stderr


def test_a_class_can_be_redefined(values):
    assert values(
        "class C { int32 n() { return 1; } }",
        "class D extends C {}",
        "int32 f() { return heap D().n(); }",
        "var old = heap C()",
        "var g = f",
        "g()",
        "class C { int32 k = 2; int32 n() { return k; } }",
        "[old.n(), heap C().n(), f(), g()]",
    ) == ["1", "[1, 2, 2, 2]"]


def version(n):
    return f"class C {{ int32 n() {{ return {n}; }} static int32 s() {{ return {n}; }} }}"


@pytest.mark.parametrize(
    "user",
    [
        "class D { static int32 count = 0; static int32 n() { return heap C().n(); } }",
        "class D { static int32 count = 0; C c; static int32 n() { return C.s(); } }",
        "class D extends C { static int32 count = 0; }",
        "class D { static int32 count = 0; static C last; static void put(C c) { last = c; } }",
        "class E { C c; } class D { static int32 count = 0; E e; }",
        "class D<T> { static int32 count = 0; C c; T t; }",
    ],
)
def test_the_users_of_a_class_keep_their_static_fields(values, user):
    lines = [version(1), user, "D.count = 5", version(2), "D.count++", version(3), "D.count"]
    assert values(*lines) == ["6"]


def test_a_new_result_type_resets_no_static_field(values):
    user = 'class D { static int32 count = 0; String s() { return "" + f(); } }'
    lines = ["int32 f() { return 1; }", user, "var d = heap D()", "D.count = 5"]
    assert values(*lines, "float64 f() { return 2.5; }", "D.count", "d.s()") == ["5", '"2.5"']


def test_old_and_new_objects_share_static_fields(values):
    user = "class D { static int32 count = 10; C c; int32 next() { return ++count; } }"
    lines = [version(1), user, "var old = heap D()", version(2)]
    assert values(*lines, "[old.next(), heap D().next(), D.count]") == ["[11, 12, 12]"]


def test_a_static_field_of_the_redefined_class(values):
    user = "class D { static C full = heap C(); static C empty; }"
    unused = "class U { static C c = heap C(); }"
    lines = [version(1), user, unused, "D.full.n()", version(2), "D.empty = heap C()"]
    assert values(*lines, "[D.full.n(), D.empty.n(), U.c.n()]") == ["1", "[1, 2, 2]"]


def test_a_class_that_no_longer_fits_is_an_error_and_loses_nothing(repl):
    user = "class D implements I { static int32 count; public int32 a() { return 1; } }"
    lines = ["interface I { int32 a(); }", user, "int32 f() { return heap D().a(); }"]
    lines += ["D.count = 5", "interface I { int32 a(); int32 b(); }", "heap D()", "f()"]
    result = repl(*lines, "interface I { int32 a(); }", "D.count + f()")
    assert echoed(result) == ["6"]
    assert "<input 6>:1:6: error[CAJETA_ERROR_TYPE]: 'D' must be redefined" in result.stderr
    assert "<input 3>:1:25: error[CAJETA_ERROR_TYPE]: this no longer fits" in result.stderr


def test_a_rejected_redefinition_leaves_the_users_alone(repl):
    user = "class D extends C { static int32 count; } int32 f(D d) { return d.n(); }"
    lines = [version(1), user, "var d = heap D(); D.count = 5", version(2) + " wrong"]
    assert echoed(repl(*lines, "[f(d), f(heap D()), D.count]")) == ["[1, 1, 5]"]


def test_the_input_that_redefines_sees_the_users_follow(values):
    user = "class D extends C {} int32 f(C c) { return c.n(); }"
    assert values(version(1), user, version(2) + " [heap D().n(), f(heap C())]") == ["[2, 2]"]


@pytest.mark.parametrize(
    ("user", "call"),
    [
        ("int32 g() { return f(); }", "g()"),
        ("int32 g(int32 n = f()) { return n; } int32 h() { return g(); }", "h()"),
        ("static <T> int32 g(T t) { return f(); } int32 h() { return g(0); }", "h()"),
        ("var zero = 0; var g = () -> f() + zero", "g()"),
        ("() -> int32 g = f", "g()"),
        ("var g = Jit(() -> f())", "g()"),
        ("() -> int32 make(int32 k) { return () -> f() * k; } var g = make(1)", "g()"),
        ("class D { int32 n = f(); }", "heap D().n"),
        ("class D { int32 n() { return f(); } } var d = heap D()", "d.n()"),
        ("class D { int32 n() { return f(); } } var d = heap D()\nclass D {}", "d.n()"),
    ],
)
def test_callers_follow_a_new_default_value(values, user, call):
    def define(n):
        return f"int32 f(int32 n = {n}) {{ return n; }}"

    assert values(define(1), user, call, define(2), call, define(3), call) == ["1", "2", "3"]


@pytest.mark.parametrize("value", ["() -> heap C().n()", "() -> C.s()", "C::s", "Jit(C::s)"])
def test_function_values_follow_a_redefined_class(values, value):
    assert values(version(1), f"var g = {value}", "g()", version(2), "g()") == ["1", "2"]


def test_a_reference_to_a_transformed_method_can_be_prepared(values):
    lines = ["class C { @Jit static float32 f(float32 x) { return x; } }", "var g = C::f"]
    lines += ["Runtime.prepare(g, 1.0f)", "var plans = Runtime.planCount()", "C.f(1)"]
    assert values(*lines, "Runtime.planCount() - plans") == ["1", "0"]


@pytest.mark.parametrize("value", ["f", "() -> f()"])
def test_a_function_value_never_runs_a_replaced_definition(repl, value):
    lines = ["int32 f() { return 1; }", f"var g = {value}", 'String f() { return "s"; }', "g()"]
    result = repl(*lines, "int32 f() { return 3; }", "g()")
    assert (result.returncode, echoed(result)) == (1, ["3"])
    assert "error[CAJETA_ERROR_TYPE]" in result.stderr


def test_old_objects_keep_the_functions_that_take_them(values):
    def define(n):
        return f"class C {{ int32 k = {n}; int32 n() {{ return twice(this); }} }}"

    twice = "int32 twice(C c) { return 2 * c.k; }"
    lines = [define(1) + twice, "var old = heap C()", define(2)]
    assert values(*lines, "[old.n(), heap C().n()]") == ["[2, 4]"]


def test_callers_follow_a_closer_overload(values):
    lines = ["int32 f(int64 n) { return 1; }", "int32 g(int32 n) { return f(n); }"]
    assert values(*lines, "int32 f(int32 n) { return 2; }", "g(0)") == ["2"]


def test_callers_follow_a_class_that_hides_a_built_in_one(values):
    own = "class Math { static int32 abs(int32 n) { return 7; } }"
    assert values("int32 f() { return Math.abs(-1); }", own, "f()") == ["7"]


def test_a_later_subclass_prints_as_it_asks(values):
    lines = ["class A {}", 'String show(A a) { return "" + a; }']
    later = 'class B extends A { String toString() { return "b"; } }'
    assert values(*lines, later, "show(heap B())") == ['"b"']


def test_a_failed_declaration_keeps_the_variable_before_it(repl):
    lines = ["var x = 1", "var f = () -> 1", "var x = 2; var x = [1][3]"]
    lines += ["f = () -> 3; var f = [1][3]"]
    assert echoed(repl(*lines, "[x, f()]")) == ["[2, 3]"]


def edit_between(oblea_path, folder, first, name, text, second):
    """Runs two lines in one session, and writes a file after the first one's answer."""
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    with subprocess.Popen([oblea_path], cwd=folder, text=True, bufsize=1, **pipes) as child:
        child.stdin.write(first + "\n0\n")
        assert child.stdout.readline() == "0 : int32\n"
        (folder / name).write_text(text)
        return child.communicate(second + "\n")


def test_loading_again_drops_what_the_file_no_longer_holds(oblea_path, tmp_path):
    (tmp_path / "a.oblea").write_text("int32 f(int32 n) { return 1; } class Gone {}")
    edited, again = "int32 f(int64 n) { return 2; }", ":load a.oblea\nf(0)\nheap Gone()"
    output, errors = edit_between(oblea_path, tmp_path, ":load a.oblea", "a.oblea", edited, again)
    assert output == "2 : int32\n"
    assert "unknown type 'Gone'" in errors


def test_a_function_value_fails_once_its_function_has_left_the_file(oblea_path, tmp_path):
    (tmp_path / "a.oblea").write_text("int32 f() { return 1; }")
    first, again = ":load a.oblea\nvar g = f", ":load a.oblea\ng()"
    output, errors = edit_between(oblea_path, tmp_path, first, "a.oblea", "class C {}", again)
    assert output == ""
    assert "this calls an earlier 'f', which has been removed from its file" in errors


def test_importing_an_edited_file_again_is_an_error(oblea_path, tmp_path):
    (tmp_path / "A.oblea").write_text("import B; int32 a() { return b(); }")
    (tmp_path / "B.oblea").write_text("int32 b() { return 1; }")
    edited = "int32 b() { return 2; }"
    output, errors = edit_between(
        oblea_path, tmp_path, "import A", "B.oblea", edited, "import A; a()"
    )
    assert output == ""
    assert "'B.oblea' has changed since this session imported it" in errors


@pytest.mark.parametrize(
    ("later", "close"),
    [
        ("class Back implements Part { Box box; }", "var p = heap Back(); p.box = b; put(b, p);"),
        ("", "hook(b, () -> b.part == null);"),
    ],
)
def test_a_later_input_makes_an_earlier_class_cyclic(values, later, close):
    assert values(
        "interface Part {} class Box { Part part; () -> boolean test; }",
        "void put(Box b, Part p) { b.part = p; } void hook(Box b, () -> boolean f) { b.test = f; }",
        "var boxes = heap Box[5000]",
        "for (int32 i = 0; i < 5000; i++) { var b = heap Box(); put(b, null); hook(b, null);",
        "boxes[i] = b; }",
        later,
        f"for (int32 i = 0; i < 5000; i++) {{ var b = boxes[i]; boxes[i] = null; {close} }}",
        "Tensor.ones([1000000]).size() > 0 && Cajeta.liveCount() < 100",
    ) == ["true"]


def test_a_later_subclass_is_seen(values):
    assert values(
        "class A { int32 n() { return 1; } }",
        "int32 f(A a) { return a.n(); }",
        "f(heap A())",
        "class B extends A { int32 n() { return 2; } }",
        "f(heap B())",
    ) == ["1", "2"]


def test_type_runs_nothing(repl):
    result = repl(
        "var x = 1", ":type x++ + 1L", ":t Tensor.eye(", "2).sum()", ":type System.exit(3)", "x"
    )
    assert (result.returncode, result.stdout) == (0, "int64\nfloat32\nvoid\n1 : int32\n")


def test_emit_for_one_input_even_if_it_is_compiled(repl):
    lines = [
        "@Fuse Tensor<float32> f(Tensor<float32> t) { return t.exp(); }",
        "var t = Tensor.of([0.0f])",
    ]
    result = repl(*lines, "f(t)", ":emit dag f(t)", "t.sin()")
    assert result.stdout.count("oblea.dag") == 1
    assert "oblea.map exp" in result.stdout


def test_emit_shows_a_kernel_that_is_compiled(repl):
    assert "@kernel." in repl("var t = Tensor.of([0.0f]).exp()", ":emit llvm t.exp()").stdout


def test_a_fused_function_is_checked_again_after_a_redefinition(repl):
    result = repl(
        "float32 f(Tensor<float32> t) { return t.sum(); }",
        "var g = Fuse(f); var t = Tensor.eye(2)",
        "g(t)",
        "float32 f(Tensor<float32> t) { return t.matmul(t).sum(); }",
        "g(t)",
    )
    assert echoed(result) == ["2"]
    assert "<input 4>:1:39: error[CAJETA_ERROR_TRANSFORM_NOT_FUSIBLE]" in result.stderr


def test_emit_until_off(repl):
    output = repl("11", ":emit mlir", "22", "33", ":emit off", "44").stdout
    assert [f"oblea.constant({n} " in output for n in (11, 22, 33, 44)] == [
        False,
        True,
        True,
        False,
    ]


def test_time(repl):
    result = repl("1", ":time 2", "3", ":time", "4", "5", ":time", "6")
    assert echoed(result) == ["1", "2", "3", "timing is on", "4", "5", "timing is off", "6"]
    assert result.stderr.count("time: ") == 3


def test_load_twice_with_an_import_beside_the_file(values, tmp_path):
    folder = tmp_path / "my work"
    folder.mkdir()
    (folder / "Seven.oblea").write_text("class Seven { static int32 n = 7; }")
    (folder / "a.oblea").write_text(
        "import Seven; class C {} int32 f() { return Seven.n; } var x = f();"
    )
    assert values(":load my work/a.oblea", "x++", "x", ':load "my work/a.oblea"', "x") == ["8", "7"]


def test_import_from_the_working_directory(values, tmp_path):
    (tmp_path / "Seven.oblea").write_text("class Seven { static int32 n = 7; }")
    assert values("import Seven", "Seven.n") == ["7"]


def test_help_lists_the_commands(repl):
    output = repl(":help").stdout
    assert all(f":{name}" in output for name in ["type", "emit", "time", "load", "quit"])


@pytest.mark.parametrize(
    ("line", "message"),
    [
        (":wat", "no command ':wat'"),
        (":", "no command ':'"),
        (":quit now", "takes no argument"),
        (":type", "write :type EXPRESSION"),
        (":type var x = 1", "one expression"),
        (":type 1; 2", "one expression"),
        (":type wrong", "unknown name 'wrong'"),
        (":type 1 1", "CAJETA_ERROR_SYNTAX"),
        (":emit sass", "choose mlir, dag"),
        (":load missing.oblea", "No such file"),
        (":load .", "not a file"),
    ],
)
def test_wrong_commands(repl, line, message):
    result = repl(line, "7")
    assert (result.returncode, echoed(result)) == (2, ["7"])
    assert message in result.stderr


@pytest.mark.parametrize(("line", "status"), [(":quit", 0), (":q", 0), ("System.exit(5)", 5)])
def test_leaving(repl, line, status):
    result = repl("1", line, "2")
    assert (result.returncode, echoed(result), result.stderr) == (status, ["1"], "")


def test_each_answer_comes_before_the_next_line_is_read(oblea_path):
    with subprocess.Popen(
        [oblea_path], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, bufsize=1
    ) as child:
        for n in range(3):
            child.stdin.write(f"{n}\n")
            assert child.stdout.readline() == f"{n} : int32\n"


def test_a_long_session_gives_back_the_code_of_old_inputs(oblea_path):
    count = 2100
    with subprocess.Popen(
        [oblea_path], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, bufsize=1
    ) as child:
        child.stdin.write("var n = 0; var next = (int32 i) -> i + 1\n")
        child.stdin.write("n = next(n)\n" * count + "n\n")
        assert child.stdout.readline() == f"{count} : int32\n"
        assert len(Path(f"/proc/{child.pid}/maps").read_text().splitlines()) < count / 2
