"""Each function of the Python array API standard has a counterpart that is compared with NumPy."""

import inspect
import re

import array_api_strict
import pytest
from oracle.test_oracle_coverage import TENSOR, members

from library import covered

RENAMED = {
    "asarray": "of",
    "astype": "cast",
    "cumulative_sum": "cumsum",
    "divide": "div",
    "equal": "eq",
    "greater": "gt",
    "greater_equal": "ge",
    "isfinite": "isFinite",
    "isinf": "isInf",
    "isnan": "isNan",
    "less": "lt",
    "less_equal": "le",
    "multiply": "mul",
    "negative": "neg",
    "not_equal": "ne",
    "permute_dims": "permute",
    "positive": "copy",
    "subtract": "sub",
    "var": "variance",
    **{f"bitwise_{name}": name for name in ["and", "or", "xor"]},
    **{f"logical_{name}": name for name in ["and", "or", "xor", "not"]},
}
REASONS = {
    "types are known when a program is compiled": [
        "can_cast",
        "finfo",
        "iinfo",
        "isdtype",
        "result_type",
    ],
    "memory is never left unset, so `zeros` serves": ["empty", "empty_like"],
    "Python and C pass arrays in": ["from_dlpack"],
    "these are `re`, `im` and `conj()` of `Complex`": ["real", "imag", "conj"],
}


def functions_of(namespace):
    names = [name for name in namespace.__all__ if inspect.isfunction(getattr(namespace, name))]
    return {name for name in names if "array_api_strict" not in name and not name.startswith("_")}


def own_name(name):
    return RENAMED.get(name) or re.sub(r"_(\w)", lambda match: match[1].upper(), name)


def test_the_main_namespace():
    left_out = {name for name in functions_of(array_api_strict) if own_name(name) not in TENSOR}
    assert left_out == {name for names in REASONS.values() for name in names}


@pytest.mark.parametrize("owner", ["Linalg", "Fft"])
def test_an_extension(owner):
    own = {name for name, _, _ in members(owner)}
    wanted = set(map(own_name, functions_of(getattr(array_api_strict, owner.lower()))))
    assert len(wanted) > 10
    assert wanted <= own <= covered.CALLED
