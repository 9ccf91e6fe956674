"""A compiled program, which its modules, functions and objects share.

It pickles as its source, which each process compiles once.
"""

import contextlib
import functools
import os
import tempfile
import threading
import uuid
import weakref
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal

from oblea import _core
from oblea._errors import SCRATCH_PREFIX
from oblea._functions import Function, Overloads
from oblea._objects import LOADED

StrPath = str | os.PathLike[str]
Target = Literal["cpu", "cuda"]
# The key of a class or "", a name, and the arguments of a generic function or None.
Request = tuple[str, str, str | None]


@dataclass(frozen=True)
class Source:
    """All that is needed to compile a program again."""

    text: bytes
    name: str
    # Where its data files are. It is absolute, or empty for the current folder of each call.
    folder: str
    fusion: bool
    target: Target
    # The path of each imported file under its import folder, and its text.
    imports: tuple[tuple[bytes, bytes], ...] = ()
    # The name and the text of each of a notebook's earlier cells.
    earlier: tuple[tuple[bytes, bytes], ...] = ()

    def compile(self, folders: Iterable[StrPath] = ()) -> _core.Program:
        paths = [os.fsencode(path) for path in (self.name, self.folder, *folders)]
        if any(b"\0" in path for path in paths):
            raise ValueError("a path cannot contain a null character")
        earlier = [part for cell in self.earlier for part in cell]
        return _core.compile(
            self.text, paths[0], paths[1], paths[2:], earlier, self.fusion, self.target == "cuda"
        )


class Loaded:
    def __init__(self, program: _core.Program, source: Source) -> None:
        self.program = program
        self.source = source
        self.token = uuid.uuid4().bytes
        # What has been compiled since, in order. A pickled object may be of a class from there.
        self.requests: dict[Request, None] = {}
        # By the address of a class: see `oblea._objects.Shape`.
        self.shapes: dict[int, Any] = {}
        self.methods: dict[tuple[str, str], Overloads] = {}
        self.found = weakref.WeakValueDictionary[str, Function | Overloads]()
        LOADED[program.address()] = self

    def find(self, name: str) -> Function | Overloads:
        """A static function, or a class's constructor."""
        return self.found.get(name) or self.found.setdefault(name, self.look_up(name))

    def look_up(self, name: str) -> Function | Overloads:
        plain = name.partition("<")[0] if "(" not in name else name
        if plain in self.program.class_names() and plain not in self.program.function_names():
            return self.member("", name)
        if plain != name:
            return Overloads(self, [], name)
        try:
            return Function(self, self.program.find(name))
        except TypeError:
            if name not in self.program.function_names():
                raise
        names = self.program.overload_names(name)
        return Overloads(self, [Function(self, self.program.find(each)) for each in names], name)

    def member(self, owner: str, name: str) -> Overloads:
        functions = [Function(self, each) for each in self.program.members(owner, name)]
        self.requests[owner, name, None] = None
        return Overloads(self, functions, name, owner)

    def method(self, owner: str, name: str) -> Overloads:
        found = self.methods.get((owner, name))
        if not found:
            found = self.methods[owner, name] = self.member(owner, name)
        return found

    def is_generic(self, owner: str, name: str) -> bool:
        """A list that does not parse is a `ValueError`, but only if the name is a generic's."""
        try:
            with contextlib.suppress(ValueError):
                self.program.instantiate(owner, name, "?")
        except KeyError:
            return False
        return True

    def instantiate(self, owner: str, name: str, arguments: str) -> _core.Found:
        found = self.program.instantiate(owner, name, arguments)
        self.requests[owner, name, arguments] = None
        return found

    def __reduce__(self) -> tuple[Any, ...]:
        return restore, (self.source, self.token, list(self.requests))


# Holds its programs strongly, because a worker drops a function between one task and the next.
@functools.lru_cache(maxsize=64)
def recompile(source: Source) -> Loaded:
    if not source.imports:
        return Loaded(source.compile(), source)
    with tempfile.TemporaryDirectory(prefix=SCRATCH_PREFIX) as folder:
        for path, text in source.imports:
            file = Path(folder, os.fsdecode(path))
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(text)
        # The program's own folder is searched first, and here it may hold other files.
        moved = replace(source, name=os.path.join(folder, os.path.basename(source.name)))
        return Loaded(moved.compile(), source)


restoring = threading.RLock()


def forget_other_threads() -> None:
    global restoring
    restoring = threading.RLock()


os.register_at_fork(after_in_child=forget_other_threads)


def restore(source: Source, token: bytes, requests: list[Request]) -> Loaded:
    """Objects fit only their own program's functions, so one that is alive here comes first."""
    with restoring:
        alive = (reference() for reference in LOADED.valuerefs())
        alike: list[Loaded] = [each for each in alive if each and each.source == source]
        same = [each for each in alike if each.token == token]
        loaded = (same or alike or [recompile(source)])[-1]
        for owner, name, arguments in requests:
            if (owner, name, arguments) in loaded.requests:
                continue
            if arguments is None:
                loaded.member(owner, name)
            else:
                loaded.instantiate(owner, name, arguments)
        return loaded
