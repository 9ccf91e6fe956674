"""A public operation in the library that the tables leave out fails here."""

import re
from pathlib import Path

import pytest
from library import covered as library

from oracle import test_oracle_derivatives as derivatives
from oracle import test_oracle_elementwise as elementwise
from oracle import test_oracle_random as random
from oracle import test_oracle_reductions as reductions
from oracle import test_oracle_structure as structure

STDLIB = Path(__file__).resolve().parents[2] / "stdlib"
# The operations that take floats and give floats, and whose gradient differences cannot check.
WITHOUT_DIFFERENCES = {"detach", "rem"}


def members(class_name):
    """The name, the parameters and what precedes the name, for each public static method."""
    found = []
    for path in sorted(STDLIB.rglob("*.oblea")):
        text = re.sub(r"//.*", "", path.read_text(encoding="utf-8"))
        for body in re.findall(rf"class {class_name} {{(.*?)^}}", text, re.DOTALL | re.MULTILINE):
            methods = re.findall(
                r"(private )?static ((?:[^(]|\([^)]*\)\s)*?)(\w+)\(([^)]*)\)", body
            )
            found += [(name, given, head) for private, head, name, given in methods if not private]
    return found


def differentiable(class_name):
    generic = re.compile(r"\b([A-Z]|float\d+)\b")
    return {
        name
        for name, parameters, head in members(class_name)
        if generic.search(head.split()[-1])
        and re.search(r"\b([ABE]|float\d+)\b", parameters)
        and not re.search(r"E extends (Discrete|Integer)", head)
    }


def names_of(class_name):
    return {name for name, _, _ in members(class_name)}


IN_THIS_FOLDER = elementwise.COVERED | reductions.COVERED | structure.COVERED
TENSOR = IN_THIS_FOLDER | library.CALLED & names_of("Tensor")


@pytest.mark.parametrize(
    ("class_name", "covered"),
    [
        ("Tensor", TENSOR),
        ("Math", set(elementwise.MATH) | library.MATH),
        ("Random", random.COVERED | library.RANDOM),
    ],
)
def test_every_operation_is_compared(class_name, covered):
    assert names_of(class_name) == covered


def test_every_derivative_is_checked():
    # `assign` gives nothing, yet gradients flow through it.
    wanted = differentiable("Tensor") - WITHOUT_DIFFERENCES | {"assign"}
    assert wanted == set(derivatives.FUNCTIONS) | library.DIFFERENTIATED & wanted
    assert differentiable("Math") - library.MATH == set(derivatives.MATH_FUNCTIONS)
