"""One REPL session answers many questions, and goes on after each error."""

import re

import pytest

MARK = "--next--"


@pytest.fixture
def ask(oblea, tmp_path):
    """`ask(lines, prelude="", env={})` gives, for each line, its output or else its error."""

    def run(lines, prelude="", env=None):
        mark = f'System.stdout.println("{MARK}"); System.stderr.println("{MARK}");\n'
        text = f"import oblea.data.*;\n{prelude}\n" + "".join(f"{mark}{line}\n" for line in lines)
        done = oblea("repl", stdin=text, cwd=tmp_path, env=env)
        outputs, errors = (stream.split(MARK + "\n") for stream in (done.stdout, done.stderr))
        assert done.returncode in (0, 1) and errors[0] == "", done.stderr
        assert len(outputs) == len(errors) == len(lines) + 1, done.stderr
        return [
            re.sub(r"(?s).*?error\[CAJETA_ERROR_(\w+)\]([^\n]*).*", r"\1\2", error)
            or output.strip()
            for output, error in zip(outputs[1:], errors[1:], strict=True)
        ]

    return run


@pytest.fixture
def check(ask):
    """`check({line: answer})`. In an answer, `...` stands for any text."""

    def run(cases, **options):
        wrong = [
            f"{line}\n  expected: {expected}\n  found:    {found}"
            for (line, expected), found in zip(
                cases.items(), ask(list(cases), **options), strict=True
            )
            if not re.fullmatch(".*".join(map(re.escape, expected.split("..."))), found, re.DOTALL)
        ]
        assert not wrong, "\n".join(wrong)

    return run
