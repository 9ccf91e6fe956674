"""Collects many cases into one Oblea program, runs it, and judges what it prints."""

import json
from dataclasses import dataclass

import numpy as np
import pytest

from oracle.elements import BY_NAME, FLOATS
from oracle.operands import PRELUDE, operand

END_OF_CASE = "end\n"


def in_groups(table, size):
    """Gives a test several `names` at a time, since each process compiles the readers anew."""
    names = list(table)
    groups = [names[start : start + size] for start in range(0, len(names), size)]
    return pytest.mark.parametrize("names", groups, ids="-".join)


@dataclass(frozen=True)
class Shown:
    """What one call of `show` printed. `form` is "tensor", "scalar" or "array"."""

    element: object
    form: str
    values: np.ndarray


def parse(line):
    name, shape, text = line.split(";")
    element = BY_NAME[name]
    if shape == "array":
        return Shown(element, "array", np.array(json.loads(text), np.int64))
    read = float if element in FLOATS else json.loads
    values = np.array([read(word) for word in text.split()], element.holder)
    if shape == "scalar":
        return Shown(element, "scalar", values.reshape(()))
    return Shown(element, "tensor", values.reshape(json.loads(shape)))


@dataclass(frozen=True)
class Want:
    """The true result, which the one under test must equal once rounded to `element`.

    A float may first be off by `ulps` of the type that it is computed in, taken at the larger of
    its own size and `scale`. A NaN or an infinity allows no error.
    """

    element: object
    values: object
    form: str = "tensor"
    ulps: object = 0
    scale: object = 0
    signed_zeros: bool = True

    def allows(self, got):
        rounded = self.element.round(self.values)
        if self.element not in FLOATS:
            return got == rounded
        true = np.asarray(self.values, np.longdouble)
        working = self.element.working
        slack = self.ulps * (working.epsilon * np.fmax(abs(true), self.scale) + working.smallest)
        slack = np.where(np.isfinite(true), slack, 0)
        low, high = self.element.round(true - slack), self.element.round(true + slack)
        fits = (low <= got) & (got <= high) | np.isnan(got) & np.isnan(true)
        if self.signed_zeros:
            fits &= (true != 0) | (np.signbit(got) == np.signbit(true))
        return fits

    def problem(self, shown, operands):
        got = (shown.element.name, shown.form, shown.values.shape)
        wanted = (self.element.name, self.form, np.shape(self.values))
        if got != wanted:
            return f"got {got}, want {wanted}"
        wrong = np.argwhere(~np.atleast_1d(self.allows(shown.values)))
        lines = []
        for index in map(tuple, wrong[:3].tolist()):
            alike = [each.value for each in operands if np.shape(each.value) == got[2]]
            mine, true, *inputs = (
                np.atleast_1d(values)[index].item()
                for values in (shown.values, self.element.round(self.values), *alike)
            )
            lines.append(f"at {list(index)} got {mine}, want {true} (operands there: {inputs})")
        return f"{len(wrong)} wrong; " + "; ".join(lines) if lines else None


@dataclass(frozen=True)
class Case:
    body: str
    operands: dict
    wants: tuple

    def __str__(self):
        given = ", ".join(f"{name} = {each.description}" for name, each in self.operands.items())
        return f"`{self.body}` with {given}"


class Program:
    def __init__(self, run_source):
        self.run_source = run_source
        self.declarations = []
        self.cases = []

    def declare(self, text):
        if text not in self.declarations:
            self.declarations.append(text)

    def add(self, body, *wants, **operands):
        """`body` is statements that see the operands by name and call `show` once for each want."""
        self.cases.append(Case(body, {k: operand(v) for k, v in operands.items()}, wants))

    def expect(self, expression, want, **operands):
        self.add(f"show({expression});", want, **operands)

    def source(self):
        # Cases that differ only in their data share a function, and rows of text drive the calls.
        functions, rows = {}, []
        for case in self.cases:
            reads = "".join(
                f"    var {name} = {each.reader}(row[{column}]);\n"
                for column, (name, each) in enumerate(case.operands.items(), 1)
            )
            number = functions.setdefault(f"{reads}    {case.body}\n", len(functions))
            rows.append("|".join([str(number), *(each.text for each in case.operands.values())]))
        lines = [PRELUDE, *self.declarations]
        lines += [
            f"static void case{n}(String[] row) {{\n{body}}}" for body, n in functions.items()
        ]
        lines += [f'String rows = "{"#".join(rows)}";']
        lines += ['for (String text : rows.split("#")) {', '    String[] row = text.split("|");']
        lines += [f'    if (row[0] == "{n}") case{n}(row);' for n in functions.values()]
        lines += ['    System.stdout.println("end");', "    System.stdout.flush();", "}"]
        return "\n".join(lines) + "\n"

    def run(self, *flags):
        """The lines that each case printed."""
        assert self.cases
        process = self.run_source(self.source(), *flags)
        outputs = process.stdout.split(END_OF_CASE)[:-1]
        if process.returncode != 0 or len(outputs) != len(self.cases):
            reached = self.cases[min(len(outputs), len(self.cases) - 1)]
            raise AssertionError(
                f"exit code {process.returncode} {flags} at {reached}\n{process.stderr[:2000]}"
            )
        return [output.splitlines() for output in outputs]

    def values(self, *flags):
        return [[parse(line).values for line in lines] for lines in self.run(*flags)]

    def check(self, *flags):
        problems = []
        for case, lines in zip(self.cases, self.run(*flags), strict=True):
            assert case.wants
            for number, (want, line) in enumerate(zip(case.wants, lines, strict=True)):
                if problem := want.problem(parse(line), case.operands.values()):
                    problems.append(f"{case}, result {number}: {problem}")
        if problems:
            raise AssertionError("\n".join([f"{len(problems)} wrong results", *problems[:12]]))
