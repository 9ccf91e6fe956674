"""Turns each problem's JSON into a call of its Oblea program, and the result back into JSON."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

Input = Any


def plain(result: Any) -> Any:
    return np.asarray(result).tolist()


def flat(result: Any) -> Any:
    return np.ravel(result).tolist()


@dataclass(frozen=True)
class Job:
    """Only `call` is timed."""

    call: Callable[[], Any]
    report: Callable[[Any], Any] = plain


def floats(values: Any) -> Any:
    return np.array(values, np.float64)


def hello(program: Any, function: str, given: Input) -> Job:
    return Job(partial(program[{"square": "square", "double": "slope"}[function]], given))


def lse(program: Any, function: str, given: Input) -> Job:
    return Job(partial(program[function], floats(given["x"])))


def llsq(program: Any, function: str, given: Input) -> Job:
    return Job(partial(program[function], floats(given["x"]), given["n"]))


def ode(program: Any, function: str, given: Input) -> Job:
    return Job(partial(program[function], floats(given["x"]), given["s"]))


def det(program: Any, function: str, given: Input) -> Job:
    matrix = floats(given["A"]).reshape(given["ell"], given["ell"])
    return Job(partial(program[function], matrix), plain if function == "primal" else flat)


def kmeans(program: Any, function: str, given: Input) -> Job:
    chosen = program[{"cost": "cost", "dir": "direction"}[function]]
    return Job(partial(chosen, floats(given["centroids"]), floats(given["points"])))


def filled(instance: Any, **fields: Any) -> Any:
    for name, value in fields.items():
        setattr(instance, name, value)
    return instance


def gmm(program: Any, function: str, given: Input) -> Job:
    names = ("alpha", "mu", "q", "l")
    mixture = filled(program.Mixture(), **{name: floats(given[name]) for name in names})
    call = partial(program[function], mixture, floats(given["x"]), given["m"], given["gamma"])
    if function == "objective":
        return Job(call)
    return Job(call, lambda found: {name: plain(getattr(found, name)) for name in names})


def lstm(program: Any, function: str, given: Input) -> Job:
    text = floats(given["sequence"])
    bits = text.shape[1]
    parameters = floats(given["main_params"]).reshape(-1, 2, 4, bits), floats(given["extra_params"])
    call = partial(program[function], parameters, floats(given["state"]).reshape(-1, 2, bits), text)
    if function == "objective":
        return Job(call)
    return Job(call, lambda found: flat(found[0]) + flat(found[1]))


def ba(program: Any, function: str, given: Input) -> Job:
    count = given["p"]
    scene = filled(
        program.Scene(),
        cameras=np.tile(floats(given["cam"]), (given["n"], 1)),
        points=np.tile(floats(given["x"]), (given["m"], 1)),
        camera=np.arange(count) % given["n"],
        point=np.arange(count) % given["m"],
        weights=np.full(count, float(given["w"])),
        seen=np.tile(floats(given["feat"]), (count, 1)),
    )

    def errors(found: Any) -> Any:
        return {
            "reproj_error": {"elements": plain(found[0][0]), "repeated": len(found[0])},
            "w_err": {"element": plain(found[1][0]), "repeated": len(found[1])},
        }

    def entries(found: Any) -> Any:
        pairs = zip(("rows", "cols", "vals"), found, strict=True)
        return {name: plain(each[:30]) + plain(each[-1:]) for name, each in pairs}

    return Job(partial(program[function], scene), errors if function == "objective" else entries)


def ht(program: Any, function: str, given: Input) -> Job:
    data, model = given["data"], given["data"]["model"]
    hand = filled(
        program.Hand(),
        parents=model["parents"],
        relatives=floats(model["base_relatives"]),
        inverses=floats(model["inverse_base_absolutes"]),
        vertices=floats(model["base_positions"]),
        weights=floats(model["weights"]),
        triangles=np.array(model["triangles"]),
        isMirrored=model["is_mirrored"],
    )
    places = floats(given["us"]) if given["us"] else None
    seen = np.array(data["correspondences"]), floats(data["points"])
    call = partial(program[function], floats(given["theta"]), places, hand, *seen)
    if function == "objective":
        return Job(call, flat)
    return Job(call, lambda found: plain(found.reshape(-1, found.shape[-1])))


def modes(function: str) -> tuple[bool, bool]:
    """Whether the outer and the inner derivative are forward ones."""
    outer, inner = ({"f": True, "r": False}[letter] for letter in function)
    return outer, inner


def particle(program: Any, function: str, given: Input) -> Job:
    return Job(partial(program.solve, given["w"], *modes(function)))


def saddle(program: Any, function: str, given: Input) -> Job:
    return Job(partial(program.solve, *given["start"], *modes(function)))


PROBLEMS = {
    each.__name__: each
    for each in (ba, det, gmm, hello, ht, kmeans, llsq, lse, lstm, ode, particle, saddle)
}
