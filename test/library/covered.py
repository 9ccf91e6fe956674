"""What the tests of this folder call."""

from library import (
    test_arrays,
    test_distributions,
    test_elementwise,
    test_fft,
    test_linalg,
    test_networks,
)
from library.cases import names_in

CASES = [
    each
    for module in (test_arrays, test_elementwise, test_fft, test_linalg, test_networks)
    for each in module.CASES
]
CALLED = names_in(CASES)
DIFFERENTIATED = names_in(each for each in CASES if each.varied())
MATH = test_elementwise.MATH
RANDOM = test_distributions.COVERED
