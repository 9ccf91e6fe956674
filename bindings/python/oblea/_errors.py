"""The library's diagnostics, as exceptions."""

import re
from dataclasses import dataclass
from typing import Any

# The values of oblea_status.
COMPILE_ERROR, RUN_ERROR = 1, 2
# An unpickled program is compiled in a folder of this name, which means nothing to its author.
SCRATCH_PREFIX = "oblea-unpickled-"
SCRATCH = re.compile(rf"/[^\s:]*{SCRATCH_PREFIX}\w+/")


@dataclass(frozen=True)
class Diagnostic:
    """Lines and columns start at 1, and are 0 if there is no position. A note has no code."""

    code: str
    message: str
    file: str
    line: int
    column: int
    notes: tuple["Diagnostic", ...]


class Error(Exception):
    """Its attributes are those of the first diagnostic, and its text shows all of them."""

    __module__ = "oblea"

    def __init__(self, text: str, diagnostics: tuple[Diagnostic, ...]) -> None:
        super().__init__(text)
        first = diagnostics[0]
        self.diagnostics = diagnostics
        self.code = first.code
        self.message = first.message
        self.file = first.file
        self.line = first.line
        self.column = first.column

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (str(self), self.diagnostics), self.__dict__


class CompileError(Error):
    """The source is not a valid program."""

    __module__ = "oblea"


class RunError(Error):
    """A call failed. The module can still be used."""

    __module__ = "oblea"


class Exit(RunError):
    """The program called `System.exit`, which ends only the call."""

    __module__ = "oblea"
    status: int


def diagnostic_of(fields: tuple[Any, ...]) -> Diagnostic:
    code, message, file, line, column, notes = fields
    notes = tuple(map(diagnostic_of, notes))
    return Diagnostic(code, message, SCRATCH.sub("", file), line, column, notes)


def exception_for(
    status: int, text: str, described: list[tuple[Any, ...]], exit_status: int
) -> Exception:
    diagnostics = tuple(map(diagnostic_of, described))
    text = SCRATCH.sub("", text).rstrip("\n")
    code = diagnostics[0].code
    if status == COMPILE_ERROR:
        return CompileError(text, diagnostics)
    if status != RUN_ERROR:
        kinds = {"CAJETA_ERROR_TYPE": TypeError, "CAJETA_ERROR_NAME": KeyError}
        parts = (diagnostics[0], *diagnostics[0].notes)
        return kinds.get(code, ValueError)("; ".join(part.message for part in parts))
    if code != "CAJETA_ERROR_EXIT":
        return RunError(text, diagnostics)
    error = Exit(f"the program called System.exit({exit_status})", diagnostics)
    error.status = exit_status
    return error
