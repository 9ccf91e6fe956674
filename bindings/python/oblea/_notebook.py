"""The `%%oblea` cell of IPython and Jupyter."""

import argparse
import shlex
import sys
from typing import Any, NoReturn

from oblea._errors import Error
from oblea._modules import make_module, run
from oblea._programs import Source


class Options(argparse.ArgumentParser):
    def __init__(self) -> None:
        super().__init__("%%oblea", add_help=False)
        self.add_argument("-I", dest="folders", action="append", default=[], metavar="FOLDER")
        self.add_argument("--target", choices=["cpu", "cuda"], default="cpu")

    def error(self, message: str) -> NoReturn:
        usage_error = sys.modules["IPython.core.error"].UsageError
        raise usage_error(f"{message}\n{self.format_usage().strip()}")


class Cells:
    """Each cell is a program of its own, which sees what the cells before it have declared."""

    def __init__(self, shell: Any) -> None:
        self.shell = shell
        self.folders: list[str] = []
        # The name of each text that has compiled, oldest first.
        self.earlier: dict[bytes, bytes] = {}
        self.count = 0

    def run(self, line: str, cell: str) -> None:
        """Compiles Oblea, puts its functions and classes into the notebook, and runs the rest.

        %%oblea [-I FOLDER]... [--target cpu|cuda]
        """
        options = Options().parse_args(shlex.split(line))
        folders = list(dict.fromkeys([*options.folders, *self.folders]))
        self.count += 1
        name = f"<cell {self.count}>"
        # The first line is the magic's.
        text = f"\n{cell}".encode()
        earlier = tuple((name, text) for text, name in self.earlier.items())
        source = Source(text, name, "", True, options.target, earlier=earlier)
        try:
            module = make_module(source, folders)
            self.folders = folders
            self.earlier.pop(text, None)
            self.earlier[text] = name.encode()
            self.shell.push({each: getattr(module, each) for each in dir(module)})
            if module._loaded.program.can_run():
                run(module)
        except Error as error:
            # IPython shows this in place of the package's own frames.
            lines = [str(error)]
            vars(error)["_render_traceback_"] = lambda: lines
            raise


def load_ipython_extension(shell: Any) -> None:
    """What `%load_ext oblea` calls."""
    shell.register_magic_function(Cells(shell).run, magic_kind="cell", magic_name="oblea")
