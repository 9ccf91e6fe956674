"""Modules, and compiling them."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from oblea._functions import Function, Overloads
from oblea._programs import Loaded, Source, StrPath, Target


class Module:
    """A compiled program, or one of its classes. Its static functions are its attributes.

    Calling a class makes an object of it. A module has no public attributes of its own, so none can
    hide a function.
    """

    __module__ = "oblea"

    def __init__(self, loaded: Loaded, prefix: str = "") -> None:
        self._loaded = loaded
        self._prefix = prefix
        self._functions: dict[str, Function | Overloads] = {}
        self._constructor: Overloads | None = None

    def __getitem__(self, name: str) -> Function | Overloads:
        """The function of this name: "f", "Class.f", the overload "f(int32)", or "f<float32>"."""
        if name not in self._functions:
            self._functions[name] = self._loaded.find(self._prefix + name)
        return self._functions[name]

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        name = self._prefix.removesuffix(".")
        if not self._constructor:
            if name not in self._loaded.program.class_names():
                raise TypeError(f"{name or 'a module'} is no class that can have objects")
            self._constructor = self._loaded.member("", name)
        return self._constructor(*args, **kwargs)

    def _classes(self) -> list[str]:
        return [] if self._prefix else self._loaded.program.class_names()

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        found: Module | Function | Overloads
        is_class = name in self._classes() and name not in self
        if is_class or any(each.startswith(f"{name}.") for each in self):
            found = Module(self._loaded, f"{self._prefix}{name}.")
        else:
            try:
                found = self[name]
            except (KeyError, TypeError) as error:
                raise AttributeError(error.args[0], name=name, obj=self) from None
        setattr(self, name, found)
        return found

    def __iter__(self) -> Iterator[str]:
        """The names of the functions."""
        names = self._loaded.program.function_names()
        return (each.removeprefix(self._prefix) for each in names if each.startswith(self._prefix))

    def __dir__(self) -> list[str]:
        return sorted({name.partition(".")[0] for name in self} | set(self._classes()))

    def __repr__(self) -> str:
        name = self._prefix.removesuffix(".") or self._loaded.source.name
        return f"<oblea.Module {name!r}: {', '.join(self)}>"

    def __reduce__(self) -> tuple[Any, ...]:
        return Module, (self._loaded, self._prefix)


def make_module(source: Source, import_folders: Iterable[StrPath]) -> Module:
    if source.target not in ("cpu", "cuda"):
        raise ValueError(f"the targets are 'cpu' and 'cuda', not {source.target!r}")
    if isinstance(import_folders, str | os.PathLike):
        import_folders = [import_folders]
    program = source.compile(import_folders)
    return Module(Loaded(program, replace(source, imports=tuple(program.imports()))))


def compile(
    source: str,
    *,
    name: str = "<source>",
    import_folders: Iterable[StrPath] = (),
    fusion: bool = True,
    target: Target = "cpu",
) -> Module:
    """Checks a program, and runs none of it. Errors call it `name`."""
    if not isinstance(source, str):
        raise TypeError(f"expected source text, got {type(source).__name__}; load() takes a path")
    folder = os.path.dirname(name) and os.fspath(Path(name).absolute().parent)
    return make_module(Source(source.encode(), name, folder, bool(fusion), target), import_folders)


def load(
    path: StrPath,
    *,
    import_folders: Iterable[StrPath] = (),
    fusion: bool = True,
    target: Target = "cpu",
) -> Module:
    """Like `compile`, for a file. Imports are looked for beside it first."""
    folder = os.fspath(Path(path).absolute().parent)
    source = Source(Path(path).read_bytes(), os.fspath(path), folder, bool(fusion), target)
    return make_module(source, import_folders)


def run(module: Module) -> None:
    """Runs the top-level statements or `main`, as `oblea run` does."""
    module._loaded.program.run()
