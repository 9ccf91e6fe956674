"""Runs programs on the CPU and in each mode of the GPU, and compares what they save."""

import tempfile
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

import numpy as np

from bench.contenders import oblea_binary
from bench.gpu.processes import ROOT, Failure, output_of
from bench.workloads import Array

TESTS = ROOT / "test" / "gpu"
PROGRAMS = [
    *sorted((TESTS / "kernels").glob("*.oblea")),
    TESTS / "primitives.oblea",
    *sorted((Path(__file__).resolve().parent / "programs").glob("*.oblea")),
]

# The first is compared with the CPU, and the others with the first.
MODES = {
    "graph": [],
    "streams": ["--no-cuda-graph"],
    "unfused graph": ["--fusion=off"],
    "unfused streams": ["--fusion=off", "--no-cuda-graph"],
}

Saved = dict[str, Array]


@dataclass
class Agreement:
    results: int = 0
    # By mode. An empty list means that it agrees.
    problems: dict[str, list[str]] = field(default_factory=dict)


@cache
def cpu_has_fma() -> bool:
    """Without it, the CPU's products and math functions round otherwise than a GPU's."""
    text = Path("/proc/cpuinfo").read_text()
    return "flags" not in text or " fma " in text


def mismatches(got: Array, wanted: Array, exact: bool, rough: bool) -> Array:
    """Any NaN equals any other. Rounding is judged against the largest finite element."""
    same = (got == wanted) | (np.isnan(got) & np.isnan(wanted))
    if exact:
        return np.asarray(~same | ((np.signbit(got) != np.signbit(wanted)) & ~np.isnan(wanted)))
    tolerance = 1e-2 if rough else 1e-13 if wanted.dtype == np.float64 else 1e-5
    got, wanted = got.astype(np.float64), wanted.astype(np.float64)
    scale = np.abs(wanted[np.isfinite(wanted)]).max(initial=0)
    with np.errstate(invalid="ignore", over="ignore"):
        return np.asarray(~(same | (np.abs(got - wanted) <= tolerance * scale)))


def differences(got: Saved, wanted: Saved, same_target: bool) -> list[str]:
    """One target must repeat every bit. Two must share those of the results named `exact`."""
    problems = [f"{name}: only one run has it" for name in sorted(got.keys() ^ wanted.keys())]
    for name in sorted(got.keys() & wanted.keys()):
        a, b = got[name], wanted[name]
        if (a.dtype, a.shape) != (b.dtype, b.shape):
            problems.append(f"{name}: {a.dtype} {a.shape} instead of {b.dtype} {b.shape}")
            continue
        exact = same_target or (name.startswith("exact") and cpu_has_fma())
        wrong = np.flatnonzero(mismatches(a, b, exact, name.startswith("rough")))
        if wrong.size:
            first = wrong[0]
            problems.append(
                f"{name}: {wrong.size} of {b.size} elements differ; "
                f"number {first} is {a.flat[first]} instead of {b.flat[first]}"
            )
    return problems


def saved_by(program: Path, small: bool, *flags: str) -> Saved:
    with tempfile.TemporaryDirectory(prefix="oblea-gpu-") as folder:
        command = [oblea_binary(), "run", "-I", str(TESTS), *flags, str(program)]
        output_of([*command, "--", folder, "small" if small else "full"], OBLEA_VERIFY="1")
        saved = {file.stem: np.load(file) for file in Path(folder).iterdir()}
    if not saved:
        raise Failure("the program saved nothing")
    return saved


def check(program: Path, small: bool) -> Agreement:
    try:
        wanted = saved_by(program, small, "--target=cpu")
    except Failure as failure:
        return Agreement(0, {mode: [f"on the CPU: {failure}"] for mode in MODES})
    agreement = Agreement(len(wanted))
    same_target = False
    for mode, flags in MODES.items():
        try:
            got = saved_by(program, small, "--target=cuda", *flags)
        except Failure as failure:
            agreement.problems[mode] = [str(failure)]
            continue
        agreement.problems[mode] = differences(got, wanted, same_target)
        # A run that is wrong would make the right ones after it look wrong.
        if not agreement.problems[mode]:
            wanted, same_target = got, True
    return agreement
