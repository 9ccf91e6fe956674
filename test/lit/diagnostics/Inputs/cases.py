"""`cases.py FILE STATUS COMMAND...` runs the command on each case of FILE, and prints its errors.

This is for errors that end the run, so that a program can show only one. A comment line of five
dashes starts a case, and what stands above the first such line is part of every case. Lines keep
their numbers. Each run must exit with STATUS and print nothing on standard output.
"""

import re
import subprocess
import sys
import tempfile
from pathlib import Path

SEPARATOR = re.compile(r"^(?=(?://|#) -----$)", re.MULTILINE)


def programs(text):
    """Each case's first line, and its program."""
    shared, *cases = SEPARATOR.split(text)
    skipped = 0
    for case in cases or [""]:
        yield shared.count("\n") + skipped + 1, shared + "\n" * skipped + case
        skipped += case.count("\n")


def main(file, status, *command):
    path = Path(file)
    problems = []
    with tempfile.TemporaryDirectory() as folder:
        for line, program in programs(path.read_text(encoding="utf-8")):
            Path(folder, path.name).write_text(program, encoding="utf-8")
            run = subprocess.run([*command, path.name], cwd=folder, capture_output=True)
            sys.stdout.buffer.write(run.stderr)
            if (run.returncode, run.stdout) != (int(status), b""):
                problems.append(f"{file}:{line}: exit status {run.returncode}, output {run.stdout}")
    return "\n".join(problems) or 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
