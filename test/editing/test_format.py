"""`oblea fmt`."""

import random
import re
import shutil
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
TIDY = """\
package a.b;

import oblea.nn.*;

/// A comment.
final class Box<E extends Float = float32> extends Base implements A, B {
    @Frozen int32 n = 1, m = -n;

    Box() {}

    /**
     * Stars follow the indent.
     */
    @Grad<1>
    static <T> (T, int32[]) f(Tensor<T> t, (T) -> T g, int32 k = 2) {
        var (a, b) = t[1:-1, ::2, :, ...];  // Stays here.
        for (int32 i = 0; i < k >> 1; i++) a += (T) b ** -i;
        for (;;) {
            if (a < b) break;
            else if (!done) {
                continue;
            } else a = - -b;
            // Before the brace.
        }

        do {
            g(/* first */ x -> x @ x, axis: 1);
        } while (a instanceof Box);
        try {
            assert a > 0 : "a  b";
        } catch (Error e) {}
        return k > 0 ? heap (T, T)[2] : heap int32[] {1, 2};
    }

    int32 size() { return this::f(Tensor.zeros<E>([n])); }
}
"""
TOKEN = re.compile(r'//.*\n|/\*[\s\S]*?\*/|"(?:\\.|[^"\\])*"|\n[ \t]*\n|[ \t\n]+|.')


@pytest.fixture
def formatted(oblea):
    def run(text):
        process = oblea("fmt", "-", stdin=text)
        assert (process.returncode, process.stderr) == (0, "")
        return process.stdout

    return run


def scrambled(text, seed):
    """With other blanks wherever there are some, except around comments and blank lines."""
    generator = random.Random(seed)
    pieces = TOKEN.findall(text)
    for i, piece in enumerate(pieces[:-1]):
        beside = pieces[i - 1] + "\0" + pieces[i + 1]
        if piece.isspace() and piece.count("\n") < 2 and not re.search(r"\n|/[/*]|\*/", beside):
            pieces[i] = generator.choice([" ", "   ", "\t", "\n", "\n      "])
    return "".join(pieces)


def test_tidy_text_stays(formatted):
    assert formatted(TIDY) == TIDY


@pytest.mark.parametrize("seed", range(3))
def test_the_layout_does_not_depend_on_what_was_typed(formatted, seed):
    assert formatted(scrambled(TIDY, seed)) == TIDY


@pytest.mark.parametrize(
    ("given", "wanted"),
    [
        ("", ""),
        ("\n\n// only\n\n\n", "// only\n"),
        ("a=1;b=2;\n\n\n\nc=3;", "a = 1;\nb = 2;\n\nc = 3;\n"),
        ("if(a){\n\nb();\n\n}", "if (a) {\n    b();\n}\n"),
        ("f(1, // one\n2);", "f(1,  // one\n    2);\n"),
        ("f(1\n// last\n);", "f(1\n    // last\n);\n"),
        ("x=1 .abs();", "x = 1 .abs();\n"),
        ("if (a) {} // c\nelse {}", "if (a) {}  // c\nelse {}\n"),
        ("/* a\n     b */ x();", "/* a\n     b */ x();\n"),
    ],
)
def test_small_cases(formatted, given, wanted):
    assert formatted(given) == wanted


def test_long_lines_break_where_operators_bind_least(formatted):
    term = "alpha * beta * gamma"
    lines = formatted(f"x = {' + '.join([term] * 12)};").splitlines()
    assert len(lines) == 3
    assert all(len(line) <= 120 for line in lines)
    assert all(line.startswith(f"    + {term}") for line in lines[1:])


def test_a_long_matrix_gets_a_line_for_each_row(formatted):
    row = "[" + ", ".join(["-1.25"] * 40) + "]"
    text = formatted(f"x = [{row}, {row}];")
    assert [line[:10] for line in text.splitlines() if "[" in line] == [
        "x = [",
        *["    [-1.25"] * 2,
    ]
    assert max(map(len, text.splitlines())) <= 120
    assert formatted(text) == text


def test_comments_anywhere_are_kept_and_a_second_run_changes_nothing(oblea, tmp_path):
    wanted = {}
    for seed in range(60):
        generator = random.Random(seed)
        pieces = TOKEN.findall(TIDY)
        for i, piece in enumerate(pieces):
            if piece == " " and pieces[i + 1] != "(" and generator.random() < 0.1:
                forms = [" /*c{}*/ ", " //c{}\n", "\n//c{}\n", "\n\n/*c{}\n*/ ", " /*c{}*/\n\n"]
                pieces[i] = generator.choice(forms).format(i)
        path = tmp_path / f"{seed}.oblea"
        path.write_text("".join(pieces))
        wanted[path] = re.sub(r"\s", "", path.read_text())
    assert oblea("fmt", *wanted).stderr == ""
    assert {path: re.sub(r"\s", "", path.read_text()) for path in wanted} == wanted
    assert oblea("fmt", "--check", *wanted).stdout == ""


def test_every_test_program_keeps_its_code(oblea, tmp_path):
    def code(folder):
        dump = oblea("check", "--emit=mlir", *names, cwd=folder).stdout
        return re.sub(r"loc\(.*", "", dump)

    source = ROOT / "test" / "programs"
    shutil.copytree(source, tmp_path / "copy")
    names = [path.relative_to(source) for path in sorted(source.rglob("*.oblea"))]
    assert "INTERNAL" not in oblea("fmt", *names, cwd=tmp_path / "copy").stderr
    assert oblea("fmt", "--check", *names, cwd=tmp_path / "copy").stdout == ""
    names = names[::10]
    assert code(tmp_path / "copy") == code(source) != ""


def test_check_names_the_untidy_files_and_changes_none(oblea, tmp_path):
    (tmp_path / "tidy.oblea").write_text("a();\n")
    (tmp_path / "untidy.oblea").write_text("a( );")
    process = oblea("fmt", "--check", "tidy.oblea", "untidy.oblea", cwd=tmp_path)
    assert (process.returncode, process.stdout) == (1, "untidy.oblea\n")
    assert (tmp_path / "untidy.oblea").read_text() == "a( );"


def test_a_file_with_errors_is_left_alone_and_the_others_are_done(oblea, tmp_path):
    (tmp_path / "bad.oblea").write_text("a( ;")
    (tmp_path / "real.oblea").write_text("a( );")
    (tmp_path / "real.oblea").chmod(0o640)
    (tmp_path / "link.oblea").symlink_to("real.oblea")
    process = oblea("fmt", "bad.oblea", "missing.oblea", "link.oblea", cwd=tmp_path)
    assert process.returncode == 2
    assert "bad.oblea:1:4: error[CAJETA_ERROR_SYNTAX]" in process.stderr
    assert "missing.oblea: error" in process.stderr
    assert (tmp_path / "bad.oblea").read_text() == "a( ;"
    assert (tmp_path / "real.oblea").read_text() == "a();\n"
    assert (tmp_path / "real.oblea").stat().st_mode & 0o777 == 0o640


@pytest.mark.parametrize(
    ("encoding", "newline"), [("utf-8-sig", "\r\n"), ("utf-16", "\r\n"), ("utf-8", "\r")]
)
def test_a_file_as_editors_save_it_becomes_the_clean_one(oblea, tmp_path, encoding, newline):
    clean = TIDY + '\nx = "é😀";  // é\n'
    (tmp_path / "a.oblea").write_bytes(clean.replace("\n", newline).encode(encoding))
    assert oblea("fmt", tmp_path / "a.oblea").returncode == 0
    assert (tmp_path / "a.oblea").read_bytes() == clean.encode()


def test_it_refuses_rather_than_change_a_token(oblea):
    """Only after a name or a bracket is `::` in a subscript two colons."""
    process = oblea("fmt", "-", stdin="x = null[: :2];")
    assert (process.returncode, process.stdout) == (2, "")
    assert "formatting would change this program" in process.stderr
