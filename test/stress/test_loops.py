"""Long loops in transformed functions: their memory, and what a late fault leaves behind."""

import numpy as np

from stress.measure import measure

STENCIL = """\
static Tensor<float32> at(Tensor<float32> u, int64 r, int64 c) {
    return u.slice(0, r, r + 510).slice(1, c, c + 510);
}
var result = Grad((Tensor<float32> start) -> {
    var u = start.copy();
    for (int32 i = 0; i < 10000; i++) {
        var here = at(u, 1, 1);
        var around = at(u, 0, 1) + at(u, 2, 1) + at(u, 1, 0) + at(u, 1, 2);
        here.assign(here + 0.1f * (around - 4 * here) - 1e-4f * here * here);
    }
    return u.get2(256, 256);
})(Tensor.ones([512, 512]));
System.stdout.println("{} {}", result.value, result.grads.sum());
"""


def test_the_gradient_of_a_long_simulation_fits_in_half_a_gibibyte(oblea_path):
    run = measure(oblea_path, {"main.oblea": STENCIL})
    assert run.code == 0, run.stderr
    # Far from the border, u' = -u^2 up to time 1, so u is u0 / (1 + u0).
    np.testing.assert_allclose(np.array(run.stdout.split(), float), [0.5, 0.25], rtol=2e-3)
    assert run.peak_mib < 512


def test_a_late_fault_leaves_the_arguments_unchanged(oblea):
    lines = [
        "var t = Tensor.zeros([10000])",
        "@Jit static void fill(Tensor<float32> t) {",
        "for (int64 i = 0; i <= 10000; i++) t.set1(i, 1); }",
        "fill(t)",
        "t.sum()",
    ]
    result = oblea(stdin="\n".join(lines))
    assert "index 10000 is outside axis 0 of shape [10000]" in result.stderr
    assert result.stdout == "0 : float32\n"
