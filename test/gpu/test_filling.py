"""Large problems get enough blocks, wide accesses and tensor cores. Their kernels are not run."""

import re
import shutil
import subprocess

import pytest

MULTIPROCESSORS = 132
PTXAS = shutil.which("ptxas")
PRELUDE = """
static <E> Tensor<E> zeros(int64 rows, int64 columns) {
    return Tensor.of(heap E[rows * columns], [rows, columns]);
}
static Tensor<float32> t(int64 rows, int64 columns) { return zeros<float32>(rows, columns); }
static float32 norm(Tensor<float32> x, Tensor<float32> gain, Tensor<float32> w) {
    var centred = x - x.meanAxis(-1, true);
    return (centred * (centred * centred).meanAxis(-1, true).rsqrt() * gain * w).sum();
}
"""
WIDE = r"ld\.global\.(v4\.b32|v2\.b64)"
# The call, the entry that does its work, and what that must hold.
CASES = {
    "product": ("t(1024, 1024) @ t(1024, 1024)", "product", WIDE),
    "long product": ("t(64, 65536) @ t(65536, 64)", "product", WIDE),
    "bfloat16": ("zeros<bfloat16>(2048, 2048) @ zeros<bfloat16>(2048, 2048)", "halves", "wmma.mma"),
    "float16": ("zeros<float16>(2048, 2048) @ zeros<float16>(2048, 2048)", "halves", "cp.async"),
    "take": (
        "Grad((Tensor<float32> x, Tensor<int64> at) -> x.take(at, 0).sum())"
        "(t(2048, 1), zeros<int64>(1048576, 1))",
        "scatter",
        "shfl",
    ),
    "cumsum": ("t(1, 16777216).cumsum(1)", "scan", "shfl"),
    "long rows": ("t(4, 1048576).sumAxis(1)", "tiles", WIDE),
    "softmax": ("t(4096, 1024).softmax(1)", "tiles", WIDE),
    "norm": ("GradAll<2>(norm)(t(4096, 1024), t(1, 1024), t(4096, 1024))", "tiles", WIDE),
    "stencil": ("Fuse((Tensor<float32> x) -> x[:, 2:] + x[:, 1:-1])(t(1, 4194304))", "tiles", ""),
    "convolution": (
        "t(512, 3136).reshape([8, 64, 56, 56])"
        ".conv2d(t(64, 576).reshape([64, 64, 3, 3]), padding: 1)",
        "product",
        WIDE,
    ),
    "attention": ("Tensor.attention(t(16384, 64), t(64, 64), t(64, 64))", "attend", WIDE),
    "transposed": ("t(2048, 2048).transpose() * 2", "tiles", r"st\.global\.(v4\.b32|v2\.b64)"),
}
every_case = pytest.mark.parametrize("case", CASES)


def compiled(traced, call, **settings):
    """The modules, in the order of their first launch, and the blocks of each launch."""
    run = traced(f"{PRELUDE}{call};", "--emit=ptx", "--no-cuda-graph", STEPS=3, **settings)
    assert "OBLEA_SIM_STEPS" in run.stderr, run.stderr
    modules = [".version" + text for text in run.stdout.split(".version")[1:]]
    return modules, [call.amount for call in run.calls if call.name == "cuLaunchKernel"]


def module_of(modules, entry):
    return [module for module in modules if f".entry {entry}(" in module][-1]


@every_case
def test_it_fills_the_gpu(traced, case):
    call, entry, wanted = CASES[case]
    modules, blocks = compiled(traced, call)
    assert re.search(wanted, module_of(modules, entry))
    working = max(blocks) if entry != "scatter" else blocks[-1]
    assert working >= 0.95 * MULTIPROCESSORS


def test_a_row_of_float32_needs_no_float64_and_one_barrier_for_each_pass(traced):
    (module,), _ = compiled(traced, CASES["softmax"][0])
    assert "f64" not in module
    assert module.count("bar.sync") == 2


@pytest.mark.parametrize("element", ["float32", "bfloat16"])
def test_a_convolution_is_one_launch(traced, element):
    _, blocks = compiled(traced, CASES["convolution"][0].replace("t(", f"zeros<{element}>("))
    assert len(blocks) == 1


def test_only_the_devices_memory_limits_a_result(traced):
    assert "the GPU is out of memory" in traced("Tensor.zeros([1L << 39]);").stderr


def test_the_oldest_gpus_multiply_halves_without_tensor_cores(traced):
    (module,), _ = compiled(traced, CASES["bfloat16"][0], CAPABILITY=75)
    assert ".target sm_75" in module
    assert "wmma" not in module
    source = "var h = Tensor.arange<float16>(6).reshape([2, 3]);\n"
    run = traced(source + "System.stdout.println(h @ h.transpose());", CAPABILITY=75)
    assert (run.stdout, run.stderr) == ("[[5, 14], [14, 50]]\n", "")


def assert_no_spills(module, architecture, tmp_path):
    (tmp_path / "module.ptx").write_text(module)
    command = [PTXAS, "-v", f"-arch={architecture}", "module.ptx", "-o", "module.cubin"]
    process = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert process.returncode == 0, process.stderr
    assert set(re.findall(r"(\d+) bytes (?:stack frame|spill)", process.stderr)) == {"0"}


@pytest.mark.skipif(not PTXAS, reason="ptxas is not installed")
@pytest.mark.parametrize("architecture", ["sm_80", "sm_90"])
@every_case
def test_it_assembles_without_spills(traced, tmp_path, case, architecture):
    call, entry, _ = CASES[case]
    assert_no_spills(module_of(compiled(traced, call)[0], entry), architecture, tmp_path)


@pytest.mark.parametrize("width", [64, 128])
def test_attention_is_one_kernel_and_its_gradient_two_more(traced, tmp_path, width):
    attend = "(Tensor<float32>[] x) -> Tensor.attention(x[0], x[1], x[2], causal: true).sum()"
    modules, blocks = compiled(traced, f"Grad({attend})([{f't(16384, {width}),' * 3}])")
    own = [module for module in modules if ".entry attend(" in module]
    assert len(own) == 3
    assert not any(".entry product(" in module for module in modules)
    assert len(blocks) < 20
    for module in own:
        assert "f64" not in module
        if PTXAS:
            assert_no_spills(module, "sm_90", tmp_path)


def test_a_kernel_may_have_more_buffers_than_a_launch_has_parameters(traced):
    steps = "".join(f"y[{i}] = total * {i + 2};" for i in range(600))
    source = f"""@Jit static float32[] f(Tensor<float32> x, float32[] y) {{
        var total = x.sum(); {steps} return y; }}
    System.stdout.println(f(Tensor.ones([4]), heap float32[600])[599]);"""
    run = traced(source)
    assert (run.stdout, run.stderr) == ("2404\n", "")
