"""Joining the axes after the reduced ones leaves the order of a sum as it is."""

import numpy as np
import oblea
import pytest


@pytest.mark.parametrize("shape", [(700, 50, 3), (2100, 3, 20), (2100, 4, 5), (3, 90, 7, 2, 100)])
@pytest.mark.parametrize("axis", [0, 1])
def test_the_layout_changes_no_bit(shape, axis):
    module = oblea.compile("""
        @Jit static (Tensor<float32>, Tensor<float64>)
        sums(Tensor<float32> x, Tensor<float64> y, int64 axis) {
            return (x.sum(axis: axis), y.sum(axis: axis));
        }""")
    wide = np.random.default_rng(0).normal(size=(*shape[:-1], shape[-1] + 1))
    apart = wide.astype(np.float32)[..., :-1], wide[..., :-1]
    joined = module.sums(*(each.copy() for each in apart), axis)
    for own, other in zip(joined, module.sums(*apart, axis), strict=True):
        np.testing.assert_array_equal(own, other)
        np.testing.assert_allclose(own, apart[1].sum(axis), atol=1e-4)
