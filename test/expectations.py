"""What a program's comments say that it does, and how output is compared with that.

// expect: TEXT      the next line of standard output
// fails: CODE       CAJETA_ERROR_CODE is reported on this line at run time
// says: TEXT        standard error contains TEXT
// flags: FLAGS      given to `oblea run`
// same with: FLAGS  a second run with FLAGS added prints the very same bytes
"""

import math
import re
import shlex
from collections import defaultdict

DIRECTIVE = re.compile(r"// (?P<kind>expect|fails|says|flags|same with):(?: (?P<text>.*))?$")
NUMERAL = re.compile(r"(-?\d+(?:\.\d*)?(?:e[-+]?\d+)?)")


def numerals_agree(wanted, got):
    """Floats print with six digits, and the last may differ between processors."""
    if wanted.lstrip("-").isdigit() and got.lstrip("-").isdigit() and len(wanted) > 8:
        return wanted == got
    slack = 1e-6 if float(wanted) == 0 else 0
    return math.isclose(float(wanted), float(got), rel_tol=5e-5, abs_tol=slack)


def lines_agree(wanted, got):
    wanted, got = NUMERAL.split(wanted.rstrip()), NUMERAL.split(got.rstrip())
    return wanted[::2] == got[::2] and all(map(numerals_agree, wanted[1::2], got[1::2]))


def assert_output(wanted, text):
    got = text.splitlines()
    # Lines that agree are made equal, so that pytest's diff shows only the others.
    for i, (wanted_line, line) in enumerate(zip(wanted, got, strict=False)):
        if lines_agree(wanted_line, line):
            got[i] = wanted_line
    assert got == wanted


def check_program(oblea, path):
    """Runs the program at `path` and holds it to its directives."""
    texts = defaultdict(list)
    errors = []
    for number, line in enumerate(path.read_text(encoding="utf-8-sig").split("\n"), 1):
        if match := DIRECTIVE.search(line):
            text = (match["text"] or "").rstrip()
            texts[match["kind"]].append(text)
            if match["kind"] == "fails":
                errors.append((number, text))
    assert texts["expect"] or errors, "the program expects nothing"

    flags = shlex.split(" ".join(texts["flags"]))
    # Kernels that other tests left in the cache would hide those that this one should not compile.
    env = {"OBLEA_CACHE_SIZE": "0"} if b"kernelCompiles" in path.read_bytes() else {}
    result = oblea("run", *flags, path, env=env)
    exit_code = 1 if errors else 0
    assert result.returncode == exit_code, result.stderr
    assert_output(texts["expect"], result.stdout)

    headline = re.escape(path.name) + r":(\d+):\d+: error\[CAJETA_ERROR_(\w+)\]"
    reported = [(int(line), code) for line, code in re.findall(headline, result.stderr)]
    assert sorted(reported) == sorted(errors), result.stderr
    for text in texts["says"]:
        assert text in result.stderr
    for extra in texts["same with"]:
        other = oblea("run", *flags, *shlex.split(extra), path, env=env)
        assert (other.returncode, other.stdout) == (exit_code, result.stdout), f"with {extra}"
