"""Checks that fail on the device, and devices that fail."""

import re
from pathlib import Path

import pytest

DRIVER = (Path(__file__).parents[2] / "runtime/cuda/Driver.def").read_text()
FUNCTIONS = set(re.findall(r"^OBLEA_CUDA\(\w+, (cu[A-Za-z]+)", DRIVER, re.M))
HELLO = 'System.stdout.println("started");'
STEP = "%p = buffer 2 dtype=f32 slot=0 data=[1.0 2.0]\n%v = load %p\n%s = mul %v %v\n"
STEP += "%w = store %p %s\n%q = after %p %w\n"


def assert_device_error(run, *texts):
    assert run.returncode == 1, run.stderr
    assert run.stderr.count("error[") == run.stderr.count("error[CAJETA_ERROR_DEVICE]") == 1
    for text in texts:
        assert text in run.stderr


@pytest.mark.parametrize("flags", [(), ("--no-cuda-graph",)], ids=["graph", "streams"])
def test_failed_checks_are_those_of_the_cpu_and_change_nothing(oblea, traced, flags):
    session = """
        static void update(Tensor<float32> t, Tensor<int64> at, float32 most) {
            t.assign(t * 2);
            assert t.max() < most : "" + t.max() + " reaches " + most;
            t.assign(t + t.take(at, 0).sum());
        }
        var f = Jit(update);
        var t = Tensor.arange<float32>(4);
        f(t, Tensor.of([1L, 9]), 5);
        f(t, Tensor.of([1L, 9]), 50);
        t
        f(t, Tensor.of([1L, 2]), 50);
        t
        t.cast<int64>() / (t.cast<int64>() - 8)
        Runtime.kernelLaunches()
    """
    cpu = oblea("repl", stdin=session)
    assert re.findall(r"ERROR_(\w+)", cpu.stderr) == ["ASSERT", "INDEX", "ARITHMETIC"], cpu.stderr
    assert "6 reaches 5" in cpu.stderr
    assert "[0, 1, 2, 3]" in cpu.stdout
    gpu = traced(session, *flags, command="repl")
    assert (gpu.returncode, gpu.stdout, gpu.stderr) == (1, cpu.stdout, cpu.stderr)


@pytest.mark.parametrize("command", ["run", "explain", "repl"])
def test_no_device(traced, command):
    run = traced(HELLO, command=command, DEVICES=0)
    assert_device_error(run, "there is no CUDA device")
    assert not run.stdout


def test_checking_needs_no_device(traced):
    run = traced(HELLO, command="check", DEVICES=0)
    assert (run.returncode, run.calls) == (0, [])


def test_a_library_that_is_no_driver(run_source, tmp_path):
    def run():
        return run_source(HELLO, "--target=cuda", env={"LD_LIBRARY_PATH": str(tmp_path)})

    library = tmp_path / "libcuda.so.1"
    library.write_text("")
    assert_device_error(run(), "cannot load the NVIDIA driver")
    library.unlink()
    library.symlink_to(re.search(r"/\S*/libm[.-]\S*", Path("/proc/self/maps").read_text())[0])
    assert_device_error(run(), "CUDA 12.0 or later", "cuInit")


def test_an_old_device(traced):
    assert_device_error(traced(HELLO, CAPABILITY=70), "too old", "sm_70")
    assert_device_error(traced(HELLO, "--gpu-arch=sm_90", CAPABILITY=86), "--gpu-arch=sm_86")
    assert traced(HELLO, "--gpu-arch=sm_86", CAPABILITY=86).stdout == "started\n"


def test_refused_ptx_comes_with_the_log(traced):
    # The stand-in, like a driver, refuses PTX that is for one other architecture alone.
    run = traced("Tensor.ones<float32>([4]);", "--gpu-arch=sm_90a", CAPABILITY=100)
    assert_device_error(run, "cuModuleLoadDataEx")
    assert "sm_90a" in run.stderr.partition("cuModuleLoadDataEx gave")[2]


def test_a_driver_too_old_for_the_ptx(traced):
    run = traced("Tensor.ones<float32>([4]);", FAIL="cuModuleLoadDataEx:1:222")
    assert_device_error(run, "main.oblea:1:1", "too old for this PTX", "--gpu-arch")


def test_cycles_make_way_when_the_device_is_full(traced):
    """The long list puts off the collections that growth would bring on."""
    source = """
        class Link { Link next; Tensor<float32> t; }
        Link list = null;
        for (int32 i = 0; i < 1000000; i++) { var l = heap Link(); l.next = list; list = l; }
        for (int32 i = 0; i < 8; i++) {
            var ring = heap Link();
            ring.next = ring;
            ring.t = Tensor.ones<float32>([500000]);
        }"""
    run = traced(source, MEMORY=8 << 20)
    assert (run.returncode, run.stderr) == (0, "")


def test_the_repl_goes_on_without_memory(traced):
    session = "var t = Tensor.arange<int64>(3);\nTensor.ones<float32>([3000000]);\nt + 1\n"
    run = traced(session, command="repl", MEMORY=8 << 20)
    assert_device_error(run, "<input 2>:1:1", "cannot allocate 12000000 bytes", "out of memory")
    assert run.stdout.startswith("[1, 2, 3]")


@pytest.mark.parametrize("end", ["", "System.exit(0);", "t.get1(0);", "System.stdout.println(t);"])
def test_a_fault_in_flight_is_reported(traced, end):
    run = traced("var t = Tensor.ones<float32>([4]);" + end, STEPS=3)
    assert_device_error(run, "a GPU kernel has failed")
    assert not run.stdout


def test_the_repl_keeps_its_host_after_a_fault(traced):
    run = traced("var t = Tensor.ones<float32>([4]);\n6 * 7\n", command="repl", STEPS=3)
    assert_device_error(run, "a GPU kernel has failed")
    assert run.stdout.startswith("42")


def test_uir(traced):
    def run(**settings):
        return traced(STEP, "--print-slot=0", file="step.uir", **settings)

    assert run().stdout == "[1, 4]\n"
    assert_device_error(run(STEPS=3), "a GPU kernel has failed")
    assert_device_error(run(DEVICES=0), "no CUDA device")


SETUP = """
var f = Jit((Tensor<int64> a, Tensor<int64> b) -> a.cumsum(0) + b.cumsum(0));
var a = Tensor.of([1L, 2]);
var b = Tensor.of([3L, 4]);
"""
CALLS = "{ f(b, b); for (int64 i = 0; i < 200; i++) f(a, a); f(a, b).get1(0); }\n"
LARGE = "Tensor.of(heap int64[COUNT]).slice(0, 0, 2).cumsum(0);\n"
LOOP = """Jit((Tensor<int64> t) -> { while (t.sum() < 99) t = t.cumsum(0); return t; })(a);\n"""
# Between them, these call every function. Each ends with an input that must work again.
SESSIONS = {
    "graph": ((), CALLS),
    "streams": (("--no-cuda-graph",), CALLS),
    "memory": ((), LARGE.replace("COUNT", "600000") + LARGE.replace("COUNT", "700000")),
    "halves": ((), "Tensor.ones<float16>([2, 2]).matmul(Tensor.ones<float16>([2, 2]));\n"),
    "loop": ((), LOOP),
    "forgetting": ((), "f(a, a);\n:emit asm\n:emit off\n:explain f(a, a);\n"),
}
OPENING = [
    "cuInit",
    "cuDeviceGet",
    "cuDeviceGetName",
    "cuDeviceGetAttribute",
    "cuDevicePrimaryCtxRetain",
    "cuCtxPushCurrent",
    "cuCtxPopCurrent",
    "cuStreamCreate",
    "cuEventCreate",
    "cuMemAllocHost",
]
FAILING = {
    "graph": """cuMemAlloc cuMemcpyHtoDAsync cuMemcpyDtoHAsync cuModuleLoadDataEx:2
        cuModuleGetFunction cuStreamSynchronize cuEventRecord cuEventSynchronize cuGraphCreate
        cuGraphAddKernelNode:2 cuGraphInstantiateWithFlags cuGraphExecKernelNodeSetParams:2
        cuGraphLaunch""",
    "streams": "cuLaunchKernel:2 cuStreamWaitEvent:2 cuStreamCreate:2 cuEventCreate:3",
    "memory": "cuCtxSynchronize cuMemFree",
    "halves": "cuFuncSetAttribute",
    "loop": "cuMemcpyDtoDAsync",
    "forgetting": "cuModuleUnload cuGraphExecDestroy cuGraphDestroy cuEventElapsedTime",
}
FAILURES = [(session, call) for session, calls in FAILING.items() for call in calls.split()]


def test_every_function_is_made_to_fail():
    failing = {call.split(":")[0] for _, call in FAILURES} | set(OPENING)
    assert FUNCTIONS - failing == {"cuGetErrorName", "cuGetErrorString"}


@pytest.mark.parametrize("function", OPENING)
def test_opening_fails(traced, function):
    run = traced(HELLO, FAIL=function)
    assert_device_error(run, function, "CUDA_ERROR_UNKNOWN")
    assert not run.stdout


@pytest.mark.parametrize(("session", "call"), FAILURES)
def test_a_call_fails_and_the_repl_goes_on(traced, session, call):
    flags, inputs = SESSIONS[session]
    function, _, number = call.partition(":")
    settings = {"FAIL": f"{function}:{number or 1}", "MEMORY": 8 << 20}
    run = traced(SETUP + inputs + "f(a, b)\n", *flags, command="repl", **settings)
    assert_device_error(run, function, "CUDA_ERROR_UNKNOWN")
    assert "cuda simulator" not in run.stderr
    assert run.stdout.splitlines()[-1].startswith("[4, 10]")
