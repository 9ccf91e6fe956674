"""Source that is too large or too odd to keep as a file: its size, its depth and its encoding."""

import pytest

PRINT = "System.stdout.println"
# Assigned twice, so that nothing about it is known when the program is checked.
X = "int32 x = 0; x = 1;\n"

LARGE = {
    "sum": (f"{X}{PRINT}({' + '.join(['x'] * 5000)});", "5000"),
    "conjunction": (f"{X}{PRINT}({' && '.join(['x > 0'] * 2000)});", "true"),
    "literal": (f"int64[] a = {list(range(100_000))}; {PRINT}(a[99999]);", "99999"),
    "statements": (X + "x += 2;\n" * 20_000 + f"{PRINT}(x);", "40001"),
    "else-if": (
        X + " else ".join(f"if (x * 999 == {i}) {PRINT}({i});" for i in range(1000)),
        "999",
    ),
    "conditional": (
        f"{X}{PRINT}({''.join(f'x * 2999 == {i} ? {i} : ' for i in range(3000))}0);",
        "2999",
    ),
    "brackets": (f"{X}{PRINT}({'(' * 250}x{')' * 250});", "1"),
}

GREETING = f'// Grüße\nvar word = "é";\n{PRINT}(word.length());\nword.substring(5);\n'
ENCODED = {
    "BOM": GREETING.encode("utf-8-sig"),
    "CRLF": GREETING.replace("\n", "\r\n").encode(),
    "CR": GREETING.replace("\n", "\r").encode(),
    "UTF-16": GREETING.encode("utf-16"),
    "UTF-32": GREETING.encode("utf-32"),
    "replacement character": GREETING.replace("é", "\ufffd").encode(),
    "no last newline": GREETING.rstrip().encode(),
}


@pytest.mark.parametrize("name", LARGE)
def test_large_program_runs(run_source, name):
    source, printed = LARGE[name]
    result = run_source(source)
    assert (result.returncode, result.stdout) == (0, printed + "\n"), result.stderr


@pytest.mark.parametrize("name", ENCODED)
def test_encoding_changes_neither_text_nor_lines(oblea, tmp_path, name):
    (tmp_path / "main.oblea").write_bytes(ENCODED[name])
    result = oblea("run", "main.oblea", cwd=tmp_path)
    assert (result.returncode, result.stdout) == (1, "1\n")
    assert result.stderr.startswith("main.oblea:4:1: error[CAJETA_ERROR_INDEX]")
    assert "    4 | word.substring(5);\n" in result.stderr


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16-le", "utf-16-be"])
def test_import_under_any_name_has_its_caret_in_the_right_column(oblea, tmp_path, encoding):
    folder = tmp_path / "mes données 数"
    (folder / "größe").mkdir(parents=True)
    (folder / "été.oblea").write_text("import größe.*;\nfail();", encoding="utf-8")
    line = '\tvar s = "é数\U0001f600";\t/* ß */ s.substring(9);'
    mark = "\ufeff" if "16" in encoding else ""
    text = f"{mark}package größe;\r\nvoid fail() {{\r\n{line}\r\n}}"
    (folder / "größe" / "Maß.oblea").write_bytes(text.encode(encoding))
    result = oblea("run", "mes données 数/été.oblea", cwd=tmp_path)
    headline, shown, marks = result.stderr.splitlines()[:3]
    assert headline.startswith(f"mes données 数/größe/Maß.oblea:3:{line.index('s.sub') + 1}: error")
    # The ideograph and the emoji are two columns wide on a terminal.
    assert marks.index("^") == shown.index("s.sub") + 2
    assert "\t" not in shown


def test_an_imported_class_hides_one_of_the_library(oblea, tmp_path):
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine" / "Conv2d.oblea").write_text("package mine; class Conv2d { int32 n = 3; }")
    main = tmp_path / "main.oblea"
    main.write_text("import oblea.nn.*; import mine.*; System.stdout.println((heap Conv2d()).n);")
    assert oblea("run", main).stdout == "3\n"
