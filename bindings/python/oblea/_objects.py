"""Instances of Oblea's classes."""

import functools
import operator
import weakref
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, NoReturn

from oblea import _core
from oblea._pickling import FUNCTION, part_for

# The programs that are alive, by their addresses. Each is an `oblea._programs.Loaded`.
LOADED: weakref.WeakValueDictionary[int, Any] = weakref.WeakValueDictionary()
# The bits of oblea_type_field_flags.
PRIVATE, FINAL = 1, 2


class Record:
    """An object's class name and fields, tied to no module.

    A function takes it for a parameter of exactly that class.
    """

    __module__ = "oblea"
    __slots__ = ("_type_name", "__dict__")

    def __init__(self, type_name: str, /, **fields: Any) -> None:
        self._type_name = type_name
        self.__dict__.update(fields)

    def __getattr__(self, name: str) -> Any:
        raise AttributeError(f"this record has no field '{name}'", name=name, obj=self)

    def __repr__(self) -> str:
        fields = ", ".join(f"{name}={value!r}" for name, value in vars(self).items())
        return f"{self._type_name}({fields})"


def itself(record: Record) -> Record:
    """Pickles that hold an object as a record name this function."""
    return record


def refreshing(method: Callable[..., Any]) -> Callable[..., Any]:
    """Makes a method of `list` see what calls have stored in an `Items` since it was made."""

    def call(*arguments: Any) -> Any:
        for each in arguments:
            if isinstance(each, Items):
                each._refresh()
        return method(*arguments)

    return call


class Items(list[Any]):
    """The array in an object's field. A plain list would lose its changes, and miss a call's."""

    def __init__(self, handle: _core.Handle) -> None:
        self._handle = handle
        self._loaded = LOADED.get(handle.program_address())
        self._refresh()

    def _refresh(self) -> None:
        super().__setitem__(slice(None), map(self._handle.get, range(self._handle.count())))

    def __getitem__(self, key: Any) -> Any:
        if isinstance(key, slice):
            return [self._handle.get(index) for index in range(len(self))[key]]
        return self._handle.get(range(len(self))[key])

    def __radd__(self, other: list[Any]) -> list[Any]:
        return other + list(self)

    def __setitem__(self, key: Any, value: Any) -> None:
        if isinstance(key, slice):
            self._refuse()
        index = range(len(self))[operator.index(key)]
        self._handle.set(index, value)
        super().__setitem__(index, self._handle.get(index))

    def _refuse(self, *args: Any, **kwargs: Any) -> NoReturn:
        raise TypeError("a field's array changes only item by item; change a list(...) of it")

    append = extend = insert = remove = pop = clear = sort = reverse = _refuse
    __delitem__ = __iadd__ = __imul__ = _refuse

    def __reduce__(self) -> tuple[Any, ...]:
        return list, (list(self),)


for reader in [
    *("__iter__", "__reversed__", "__contains__", "__repr__", "__add__", "__mul__", "__rmul__"),
    *("__eq__", "__ne__", "__lt__", "__le__", "__gt__", "__ge__", "copy", "count", "index"),
]:
    setattr(Items, reader, refreshing(getattr(list, reader)))


@dataclass(frozen=True)
class Shape:
    """What Python may see of a class."""

    key: str | None
    # The public fields, each with its index and whether it is final.
    fields: dict[str, tuple[int, bool]]
    hidden: frozenset[str]
    methods: tuple[str, ...]


def shape_of(handle: _core.Handle) -> Shape:
    flags = dict(zip(handle.field_names(), handle.field_flags(), strict=True))
    return Shape(
        handle.type_key(),
        {
            name: (index, bool(flags[name] & FINAL))
            for index, name in enumerate(flags)
            if not flags[name] & PRIVATE
        },
        frozenset(name for name in flags if flags[name] & PRIVATE),
        tuple(handle.method_names()),
    )


class Object:
    """An instance that lives in Oblea, with its public fields and methods; or a function value."""

    __module__ = "oblea"
    __slots__ = ("_handle", "_loaded")
    _handle: _core.Handle
    _loaded: Any

    def __init__(self, handle: _core.Handle) -> None:
        object.__setattr__(self, "_handle", handle)
        object.__setattr__(self, "_loaded", LOADED[handle.program_address()])

    def _shape(self) -> Shape:
        shapes: dict[int, Shape] = self._loaded.shapes
        address = self._handle.type_address()
        if address not in shapes:
            shapes[address] = shape_of(self._handle)
        return shapes[address]

    def _refuse(self, name: str, wanted: str) -> NoReturn:
        kind = self._handle.type_name()
        message = f"{kind} has no public {wanted} '{name}'"
        if name in self._shape().hidden:
            message = f"field '{name}' is private to {kind}"
        raise AttributeError(message, name=name, obj=self)

    def __getattr__(self, name: str) -> Any:
        shape = self._shape()
        if name in shape.fields:
            return self._handle.get(shape.fields[name][0])
        if name not in shape.methods or not shape.key:
            self._refuse(name, "field or method")
        return functools.partial(self._loaded.method(shape.key, name), self)

    def __setattr__(self, name: str, value: Any) -> None:
        if name not in self._shape().fields:
            self._refuse(name, "field")
        index, is_final = self._shape().fields[name]
        if not is_final:
            self._handle.set(index, value)
        # `line.slope -= step` changes the array in place, and then stores the same one.
        elif not is_same_array(value, self._handle.get(index)):
            raise AttributeError(f"field '{name}' is final", name=name, obj=self)

    def __dir__(self) -> list[str]:
        return [*self._shape().fields, *self._shape().methods]

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Object) and self._handle.address() == other._handle.address()

    def __hash__(self) -> int:
        return self._handle.address()

    def __repr__(self) -> str:
        def show(value: Any) -> str:
            if isinstance(value, list):
                return f"[{', '.join(map(show, value))}]"
            if isinstance(value, tuple):
                return f"({', '.join(map(show, value))})"
            return f"<{value._handle.type_name()}>" if isinstance(value, Object) else repr(value)

        if self._handle.kind() == FUNCTION:
            return f"<Oblea function value {self._handle.type_name()}>"
        fields = ", ".join(f"{name}={show(getattr(self, name))}" for name in self._shape().fields)
        return f"{self._handle.type_name()}({fields})"

    def __reduce__(self) -> tuple[Any, ...]:
        return object_of, (type(self), part_for(self._handle, self._loaded))


class GradResult(Object):
    """It also unpacks, as `value, grads`."""

    __slots__ = ()

    def __len__(self) -> int:
        return 2

    def __getitem__(self, key: Any) -> Any:
        return tuple(self)[key]

    def __iter__(self) -> Iterator[Any]:
        return map(self._handle.get, range(2))


def is_same_array(left: object, right: object) -> bool:
    interface = getattr(left, "__array_interface__", None)
    return interface is not None and interface == getattr(right, "__array_interface__", None)


def object_of(kind: type[Object], part: Any) -> Object:
    return kind(part.handle)
