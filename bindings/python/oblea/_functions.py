"""Compiled functions, and the choice among those of one name."""

import inspect
import keyword
from typing import Any

from oblea import _core
from oblea._plans import Explanation
from oblea._values import is_exactly, locate, type_of


class Default:
    """Stands in a signature for a default value, which only the compiled function knows."""

    def __repr__(self) -> str:
        return "..."


class Function(_core.Callable):
    """A compiled function. Any thread may call it."""

    __module__ = "oblea"

    def __new__(cls, loaded: Any, found: _core.Found) -> "Function":
        return super().__new__(cls, loaded.program, found)

    def __init__(self, loaded: Any, found: _core.Found) -> None:
        self._loaded = loaded
        full_name, parameters, required, result, comment = self._describe()
        self._full_name = full_name
        self.__qualname__ = full_name.partition("(")[0]
        self.__name__ = self.__qualname__.rpartition(".")[2]
        listed = ", ".join(f"{kind} {label}" for label, kind in parameters)
        self._declaration = f"{result} {self.__qualname__}({listed})"
        self.__doc__ = f"{self._declaration}\n\n{comment}".strip()
        self._parameters = parameters
        self._result = result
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

    def explain(self, /, *args: object, **kwargs: object) -> Explanation:
        """The plan for a call with these arguments, which does not run."""
        return Explanation(*self._explain(*self._bind(*args, **kwargs)))

    def _choose(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> "Function":
        return self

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
        return self._loaded.find, (self._full_name,)


class Overloads:
    """The functions of one name. A call goes to the one that its arguments fit.

    If none does, it goes to a generic one, which is compiled for the types of the arguments.
    """

    __module__ = "oblea"

    def __init__(self, loaded: Any, functions: list[Function], name: str, owner: str = "") -> None:
        self._loaded = loaded
        self._functions = functions
        self._name = name
        self._owner = owner
        self._is_generic = loaded.is_generic(owner, name)
        self._instances: dict[str, Function] = {}
        self.__qualname__ = name
        self.__name__ = name.rpartition(".")[2]
        self.__doc__ = "\n\n".join(str(function.__doc__) for function in functions)

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        return self._choose(args, kwargs)(*args, **kwargs)

    def explain(self, /, *args: object, **kwargs: object) -> Explanation:
        """The plan for a call with these arguments, which does not run."""
        return self._choose(args, kwargs).explain(*args, **kwargs)

    def _choose(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Function:
        if len(self._functions) == 1 and not self._is_generic:
            return self._functions[0]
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
        if not scores and self._is_generic:
            return self._instance_for(args, kwargs)
        if not scores:
            raise TypeError(f"no overload of {self.__qualname__} fits:{''.join(refusals)}")
        best = [function for function in scores if scores[function] == max(scores.values())]
        if len(best) > 1:
            names = " or ".join(f"module[{function._full_name!r}]" for function in best)
            advice = f"call {names}" if "(" in names else "pass NumPy scalars of the exact types"
            raise TypeError(f"several overloads of {self.__qualname__} fit; {advice}")
        return best[0]

    def _instance_for(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Function:
        listed = [f"{type_of(value)} _" for value in args[bool(self._owner) :]]
        for name, value in kwargs.items():
            label = name[:-1] if keyword.iskeyword(name[:-1]) and name.endswith("_") else name
            listed.append(f"{type_of(value)} {label}")
        written = ", ".join(listed)
        if written not in self._instances:
            found = self._loaded.instantiate(self._owner, self._name, written)
            self._instances[written] = Function(self._loaded, found)
        return self._instances[written]

    def __repr__(self) -> str:
        shown = [each._declaration for each in self._functions]
        return (
            f"<oblea.Overloads {'; '.join(shown + [f'generic {self._name}'] * self._is_generic)}>"
        )

    def __reduce__(self) -> tuple[Any, ...]:
        if self._owner:
            return self._loaded.member, (self._owner, self._name)
        return self._loaded.find, (self._name,)


def python_name(name: str, taken: set[str]) -> str:
    """A parameter such as `lambda` is passed as `lambda_`."""
    if name.isidentifier() and not keyword.iskeyword(name):
        return name
    name = name.replace("$", "_")
    while keyword.iskeyword(name) or name in taken:
        name += "_"
    taken.add(name)
    return name
