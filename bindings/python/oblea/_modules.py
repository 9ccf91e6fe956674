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


def compile(self, folders: Iterable[StrPath] = ()) -> _core.Program:
        paths = [os.fsencode(path) for path in (self.name, self.folder, *folders)]
        if any(b"\0" in path for path in paths):
            raise ValueError("a path cannot contain a null character")
        return _core.compile(
            self.text, paths[0], paths[1], paths[2:], self.fusion, self.target == "cuda"
        )


class Default:
    """Stands in a signature for a default value, which only the compiled function knows."""

    def __repr__(self) -> str:
        return "..."


class Function(_core.Callable):
    """A compiled function. Any thread may call it."""

    __module__ = "oblea"

    def __new__(cls, program: _core.Program, name: str, source: Source) -> Self:
        return super().__new__(cls, program, name)

    def __init__(self, program: _core.Program, name: str, source: Source) -> None:
        self._key = source, name
        full_name, parameters, required, result, comment = self._describe()
        self.__qualname__ = full_name.partition("(")[0]
        self.__name__ = self.__qualname__.rpartition(".")[2]
        listed = ", ".join(f"{kind} {label}" for label, kind in parameters)
        self._declaration = f"{result} {self.__qualname__}({listed})"
        self.__doc__ = f"{self._declaration}\n\n{comment}".strip()
        taken = {label for label, _ in parameters}
        self.__signature__ = inspect.Signature(
            [
                inspect.Parameter(
                    python_name(label, taken),
                    inspect.Parameter.POSITIONAL_OR_KEYWORD,
                    annotation=kind,
                    default=inspect.Parameter.empty if index < required else Default(),
                )
                for index, (label, kind) in enumerate(parameters)
            ],
            return_annotation=result,
        )

    def _bind(self, /, *args: object, **kwargs: object) -> tuple[object, ...]:
        try:
            bound = self.__signature__.bind(*args, **kwargs)
        except TypeError as error:
            raise TypeError(f"{self._declaration}: {error}") from None
        if bound.kwargs:
            skipped = list(self.__signature__.parameters)[len(bound.args)]
            raise TypeError(f"{self._declaration}: '{skipped}' must be given if a later one is")
        return bound.args

    def _locate(self, error: BaseException, index: int) -> None:
        name = list(self.__signature__.parameters)[index]
        locate(error, f"{self.__qualname__}() argument '{name}'")

    def __repr__(self) -> str:
        return f"<oblea.Function {self._declaration}>"

    def __reduce__(self) -> tuple[Any, ...]:
        return restore_function, self._key


class Overloads:
    """The functions of one name. A call goes to the one that its arguments fit."""

    __module__ = "oblea"

    def __init__(self, functions: list[Function], name: str, source: Source) -> None:
        self._functions = functions
        self._key = source, name
        self.__qualname__ = name
        self.__name__ = name.rpartition(".")[2]
        self.__doc__ = "\n\n".join(str(function.__doc__) for function in functions)

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        scores, refusals = {}, []
        for function in self._functions:
            try:
                bound = function._bind(*args, **kwargs)
                function._check(*bound)
            except (TypeError, OverflowError) as error:
                refusals.append(f"\n  {error}")
                continue
            kinds = (each.annotation for each in function.__signature__.parameters.values())
            scores[function] = sum(map(is_exactly, bound, kinds))
        if not scores:
            raise TypeError(f"no overload of {self.__qualname__} fits:{''.join(refusals)}")
        best = [function for function in scores if scores[function] == max(scores.values())]
        if len(best) > 1:
            names = " or ".join(f"module[{function._key[1]!r}]" for function in best)
            raise TypeError(f"several overloads of {self.__qualname__} fit; call {names}")
        return best[0](*args, **kwargs)

    def __repr__(self) -> str:
        return f"<oblea.Overloads {'; '.join(each._declaration for each in self._functions)}>"

    def __reduce__(self) -> tuple[Any, ...]:
        return restore_function, self._key


def python_name(name: str, taken: set[str]) -> str:
    """A parameter such as `lambda` is passed as `lambda_`."""
    if name.isidentifier() and not keyword.iskeyword(name):
        return name
    name = name.replace("$", "_")
    while keyword.iskeyword(name) or name in taken:
        name += "_"
    taken.add(name)
    return name


class Module:
    """A compiled program, or one of its classes. Its static functions are its attributes.

    It has no public attributes of its own, so none can hide a function.
    """

    __module__ = "oblea"

    def __init__(self, program: _core.Program, source: Source, prefix: str = "") -> None:
        self._program = program
        self._source = source
        self._prefix = prefix
        self._functions: dict[str, Function | Overloads] = {}

    def __getitem__(self, name: str) -> Function | Overloads:
        """The function of this name, such as "f", "Class.f" or the overload "f(int32)"."""
        if name not in self._functions:
            self._functions[name] = self._find(self._prefix + name)
        return self._functions[name]

    def _find(self, name: str) -> Function | Overloads:
        try:
            return Function(self._program, name, self._source)
        except TypeError:
            names = self._program.overload_names(name)
            if not names:
                raise
        functions = [Function(self._program, each, self._source) for each in names]
        return Overloads(functions, name, self._source)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        found: Module | Function | Overloads
        if any(each.startswith(f"{name}.") for each in self):
            found = Module(self._program, self._source, f"{self._prefix}{name}.")
        else:
            try:
                found = self[name]
            except (KeyError, TypeError) as error:
                raise AttributeError(error.args[0], name=name, obj=self) from None
        setattr(self, name, found)
        return found

    def __iter__(self) -> Iterator[str]:
        """The names of the functions."""
        names = self._program.function_names()
        return (each.removeprefix(self._prefix) for each in names if each.startswith(self._prefix))

    def __dir__(self) -> list[str]:
        return sorted({name.partition(".")[0] for name in self})

    def __repr__(self) -> str:
        name = self._prefix.removesuffix(".") or self._source.name
        return f"<oblea.Module {name!r}: {', '.join(self)}>"

    def __reduce__(self) -> tuple[Any, ...]:
        return restore_module, (self._source, self._prefix)


def make_module(source: Source, import_folders: Iterable[StrPath]) -> Module:
    if source.target not in ("cpu", "cuda"):
        raise ValueError(f"the targets are 'cpu' and 'cuda', not {source.target!r}")
    if isinstance(import_folders, str | os.PathLike):
        import_folders = [import_folders]
    program = source.compile(import_folders)
    return Module(program, replace(source, imports=tuple(program.imports())))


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
