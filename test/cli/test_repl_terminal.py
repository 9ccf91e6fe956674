"""The REPL through a pseudo-terminal: prompts, editing, history, completion and Ctrl-C."""

import os
import signal
import time

import pexpect
import pytest

PROMPT = "oblea> "
MORE = "  ...> "
UP = "\x1b[A"
LEFT = "\x1b[D"


class Terminal:
    def __init__(self, path, home, env):
        # The C locale shows that UTF-8 does not depend on the user's settings.
        base = {"HOME": str(home), "TERM": "xterm", "LC_ALL": "C", "NO_COLOR": "1"}
        self.child = pexpect.spawn(
            str(path), env=base | env, cwd=home, encoding="utf-8", timeout=60
        )
        self.child.delaybeforesend = None
        self.banner = self.press("")

    def press(self, keys, until=PROMPT):
        """What the terminal shows between the keys and `until`."""
        self.child.send(keys)
        self.child.expect_exact(until)
        return self.child.before.replace("\r", "")

    def enter(self, line):
        """The answer, without the line itself."""
        return self.press(line + "\r").split("\n", 1)[1]

    def leave(self, keys):
        self.press(keys, pexpect.EOF)
        return self.child.wait()


@pytest.fixture
def start(oblea_path, tmp_path):
    started = []

    def run(**env):
        started.append(Terminal(oblea_path, tmp_path, env))
        return started[-1]

    yield run
    for terminal in started:
        terminal.child.close(force=True)


@pytest.fixture
def terminal(start):
    return start()


@pytest.mark.parametrize("keys", ["\x04", ":quit\r"])
def test_banner_error_and_leaving(terminal, keys):
    assert ":help" in terminal.banner
    terminal.enter("var x = 6")
    assert "error[CAJETA_ERROR_NAME]" in terminal.enter("wrong")
    assert terminal.enter("x * 7") == "42 : int32\n"
    assert terminal.leave(keys) == 0


def test_several_lines(terminal):
    terminal.press("int32 f(int32 n) {\r", MORE)
    terminal.press("\treturn n + 1;\r", MORE)
    terminal.enter("}")
    assert terminal.enter("f(1)") == "2 : int32\n"


def test_pasted_lines(terminal):
    terminal.press("int32 f() {\r\treturn 40;\t// a tab\r}\rvar x = f()\rx + 2\r", "42 : int32")


def test_editing(terminal):
    assert terminal.enter("13" + LEFT + "2" + "\x01" + "9" + "\x05" + "45\x7f") == "91234 : int32\n"


def test_utf8_is_edited_by_character(terminal):
    assert terminal.enter('"año 東京é\x7f"') == '"año 東京" : String\n'


def test_a_stray_byte_is_dropped(terminal):
    os.write(terminal.child.child_fd, b"\xe9")
    assert terminal.enter("12") == "12 : int32\n"


def test_history_is_kept_from_sessions_side_by_side(start, tmp_path):
    first, second = start(), start()
    first.enter('"é 1"')
    second.enter("2")
    assert first.enter(UP) == '"é 1" : String\n'
    third = start()
    assert third.enter(UP + UP) == "2 : int32\n"
    assert third.enter(UP + UP) == '"é 1" : String\n'
    assert (tmp_path / ".local/state/oblea/history").stat().st_mode & 0o077 == 0


def test_history_follows_xdg(start, tmp_path):
    start(XDG_STATE_HOME=str(tmp_path / "state")).enter("12345")
    assert "12345" in (tmp_path / "state/oblea/history").read_text()


def test_history_without_a_place(start, tmp_path):
    (tmp_path / ".local").write_text("a file is in the way")
    terminal = start()
    terminal.enter("1")
    assert terminal.enter(UP) == "1 : int32\n"


@pytest.mark.parametrize(
    ("keys", "answer"),
    [
        ("veloc\t", "3 : int32"),
        ("1 + größ\t", "5 : int32"),
        ("accel\t()", "9 : int32"),
        ("poi\t.hei\t", "2 : int32"),
        ("Tens\t.of([1.0f]).ndim()", "1 : int32"),
        ("Tensor.shapeA\t(t, 0)", "2 : int64"),
        ("t.ndi\t()", "1 : int32"),
        ("System.stdo\t.printl\t(8)", "8"),
        (":ty\t veloc\t", "int32"),
        (":load scr\tfi\t", "77"),
    ],
)
def test_completion(terminal, tmp_path, keys, answer):
    (tmp_path / "scripts").mkdir()
    (tmp_path / "scripts/first.oblea").write_text("System.stdout.println(77);")
    terminal.enter("int32 acceleration() { return 9; } class P { int32 height = 2; }")
    terminal.enter(
        "var velocity = 3; var größe = 4; var point = heap P(); var t = Tensor.of([1, 2])"
    )
    assert terminal.enter(keys) == answer + "\n"


def test_completion_lists_the_choices(terminal):
    listing = terminal.press("Tensor.soft\t")
    assert listing.splitlines()[1].split() == ["softmax", "softplus"]


def test_ctrl_c_drops_the_input(terminal):
    terminal.enter("var x = 1")
    terminal.press("x = 2", "x = 2")
    terminal.press("\x03")
    terminal.press("x = (3 +\r", MORE)
    terminal.press("\x03")
    assert terminal.enter("x") == "1 : int32\n"


@pytest.mark.parametrize("work", ["n++;", "t = t * 1; n++;"])
def test_ctrl_c_stops_a_computation(terminal, work):
    terminal.enter("int64 n = 0; var t = Tensor.of([1.0f, 2.0f])")
    for _ in range(2):
        terminal.press(
            f"while (true) {{ {work} if (n == 1000) System.stdout.println(6 * 7); }}\r",
            "42\r\n",
        )
        assert "error[CAJETA_ERROR_INTERRUPTED]" in terminal.press("\x03")
        assert terminal.enter("n >= 1000 && t.get1(1) == 2") == "true : boolean\n"
        terminal.enter("n = 0")


@pytest.mark.parametrize("work", ["t.set1(0, t.get1(0) + 1);", "t.assign(t + 1);"])
def test_ctrl_c_stops_a_transformed_loop_and_its_writes(terminal, work):
    terminal.enter("var t = Tensor.of([1.0f, 2.0f])")
    terminal.enter(f"@Jit static void spin(Tensor<float32> t) {{ while (t.get1(0) > 0) {work} }}")
    terminal.press("Runtime.prepare(spin, t); System.stdout.println(6 * 7); spin(t);\r", "42\r\n")
    time.sleep(0.1)
    assert "error[CAJETA_ERROR_INTERRUPTED]" in terminal.press("\x03")
    assert terminal.enter("t.sum() == 3") == "true : boolean\n"


def test_editing_resumes_after_a_stop_and_a_resize(terminal):
    terminal.press("13", "13")
    terminal.child.setwinsize(10, 40)
    terminal.child.kill(signal.SIGSTOP)
    os.waitpid(terminal.child.pid, os.WUNTRACED)
    terminal.child.setecho(True)
    terminal.child.kill(signal.SIGCONT)
    terminal.press("", PROMPT + "13")
    assert not terminal.child.getecho()
    assert terminal.enter(LEFT + "2") == "123 : int32\n"


def test_the_terminal_is_left_as_it_was(oblea_path, tmp_path):
    script = 'before=$(stty -g); "$0"; test "$before" = "$(stty -g)"'
    child = pexpect.spawn(
        "/bin/sh", ["-c", script, str(oblea_path)], env={"HOME": str(tmp_path), "PATH": os.defpath}
    )
    child.expect_exact(PROMPT)
    child.sendline("System.exit(0)")
    child.expect(pexpect.EOF)
    assert child.wait() == 0
