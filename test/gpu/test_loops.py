"""The host waits for the device only where data decides how a loop goes on."""

import pytest

PROGRAM = """
static float32 steps(Tensor<float32> x, Tensor<float32> w, int64 n) {
    for (int64 i = 0; i < n; i++) {
        for (int64 j = n - 1; j > i; j--) x = (x @ w).tanh();
        x = x + w[i % 4, :];
    }
    return x.sum();
}
static Tensor<float32> shrunk(Tensor<float32> x, float32 limit) {
    while (x.sum() > limit) x = x * 0.5;
    return x;
}
static float32 escape(float32 c) {
    float32 z = 0;
    for (int64 i = 0; i < 1000 && z < 2; i++) z = z * z + c;
    return z;
}
var x = Tensor.ones([4]);
var w = Tensor.eye<float32>(4);
"""


def count(traced, call, name):
    run = traced(f"{PROGRAM}System.stdout.println({call});", "--no-cuda-graph")
    assert (run.returncode, run.stderr) == (0, "")
    return sum(each.name == name for each in run.calls)


@pytest.mark.parametrize("call", ["Jit(steps)(x, w, N)", "Grad(steps)(x, w, N).grads"])
def test_counted_loops_and_their_gradients_read_nothing_back(traced, call):
    few, many = (count(traced, call.replace("N", n), "cuMemcpyDtoHAsync") for n in ("9", "20"))
    assert few == many


def test_a_condition_on_data_is_read_once_a_round(traced):
    few, many = (
        count(traced, f"Jit(shrunk)(x, {limit})", "cuMemcpyDtoHAsync") for limit in (1, 1 / 1024)
    )
    assert many - few == 10


def test_a_slice_that_grows_needs_no_new_plans(traced):
    source = """var f = Jit((Tensor<float32> x, int64 n) -> (x[:n, :] @ x[0, :]).softmax().max());
    var x = Tensor.ones([40, 3]);
    for (int64 n = 2; n < 10; n++) f(x, n);
    int64 plans = Runtime.planCount();
    for (int64 n = 10; n < 32; n++) f(x, n);
    System.stdout.println("{} {}", f(x, 32), Runtime.planCount() - plans);"""
    run = traced(source)
    assert (run.stdout, run.stderr) == ("0.03125 0\n", "")


def test_vmap_of_a_scalar_loop_runs_in_one_kernel(traced):
    call = "Vmap(escape, 0)(Tensor.arange<float32>(500) / 1000).sum()"
    assert count(traced, call, "cuLaunchKernel") < 10
