"""The stand-in's driver functions: when work runs, in which order, and what they check."""

import ctypes
import re
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from stand_in import DriverError, kernel_text

NON_BLOCKING = 1
# Appends the decimal digit %d0 to the number at %a.
APPEND = "ld.global.b64 %d1, [%a]; mad.lo.u64 %d1, %d1, 10, %d0; st.global.b64 [%a], %d1;"


class Trace:
    """A number on the device, whose digits tell which launches have run, and in which order."""

    def __init__(self, gpu, digit="mov.b64 %d0, %b;"):
        self.gpu, self.function = gpu, gpu.load(kernel_text(digit + APPEND))
        self.address = gpu.upload(np.uint64([0]))
        self.reader = gpu.get("cuStreamCreate", NON_BLOCKING)

    def launch(self, digit, stream=0):
        self.gpu.launch(self.function, 1, 1, self.address, digit, stream=stream)

    def node(self, digit):
        return self.gpu.node(self.function, self.address, digit)

    def peek(self):
        """Waits for nothing else."""
        number = np.uint64([0])
        self.gpu.cuMemcpyDtoHAsync_v2(number, self.address, 8, self.reader)
        self.gpu.cuStreamSynchronize(self.reader)
        return number.item()

    def outcomes(self, submit, waits=True):
        """What `submit` leaves in each of many tries."""
        seen = []
        for _ in range(60):
            self.gpu.cuMemsetD8_v2(self.address, 0, 8)
            self.gpu.cuCtxSynchronize()
            submit()
            if waits:
                self.gpu.cuCtxSynchronize()
            seen.append(self.peek())
        return seen


@pytest.fixture
def trace(gpu):
    return Trace(gpu)


def fails(name):
    return pytest.raises(DriverError, match=f"^CUDA_ERROR_{name}$")


def test_work_may_not_have_run_without_a_wait(trace):
    assert set(trace.outcomes(lambda: trace.launch(1), waits=False)) == {0, 1}


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        ("free", "free", {12}),
        ("free", "other free", {12, 21}),
        ("blocking", "other blocking", {12, 21}),
        ("legacy", "blocking", {12}),
        ("blocking", "legacy", {12}),
        ("legacy", "free", {12, 21}),
        ("free", "legacy", {12, 21}),
    ],
)
def test_stream_order(gpu, trace, first, second, expected):
    streams = {name: gpu.get("cuStreamCreate", int("free" in name)) for name in (first, second)}
    streams["legacy"] = 0

    def submit():
        trace.launch(1, streams[first])
        trace.launch(2, streams[second])

    assert set(trace.outcomes(submit)) == expected


def test_a_wait_is_for_the_record_before_it(gpu, trace):
    one, two = (gpu.get("cuStreamCreate", NON_BLOCKING) for _ in range(2))
    event = gpu.get("cuEventCreate", 0)

    def submit():
        trace.launch(1, one)
        gpu.cuEventRecord(event, one)
        gpu.cuStreamWaitEvent(two, event, 0)
        trace.launch(2, one)
        gpu.cuEventRecord(event, one)
        trace.launch(3, two)

    assert set(trace.outcomes(submit)) == {123, 132}


def test_events(gpu, trace):
    start, end, untimed = (gpu.get("cuEventCreate", flags) for flags in (0, 0, 2))
    with fails("INVALID_HANDLE"):
        gpu.get("cuEventElapsedTime", start, end)
    gpu.cuEventRecord(untimed, 0)
    gpu.cuEventRecord(start, 0)
    trace.launch(1)
    gpu.cuEventRecord(end, 0)
    with fails("NOT_READY"):
        gpu.get("cuEventElapsedTime", start, end)
    gpu.cuEventSynchronize(end)
    assert trace.peek() == 1
    gpu.get("cuEventElapsedTime_v2", start, end)
    with fails("INVALID_HANDLE"):
        gpu.get("cuEventElapsedTime", untimed, end)


def test_graph(gpu, trace):
    graph = gpu.get("cuGraphCreate", 0)
    top = gpu.add_node(graph, [], trace.node(1))
    sides = [gpu.add_node(graph, [top], trace.node(digit)) for digit in (2, 3)]
    bottom = gpu.add_node(graph, sides, trace.node(4))
    executable = gpu.get("cuGraphInstantiateWithFlags", graph, 0)
    late = gpu.add_node(graph, [], trace.node(9))
    stream = gpu.get("cuStreamCreate", NON_BLOCKING)

    def submit():
        trace.launch(7)
        # An update leaves earlier launches alone, and two launches of a graph never overlap.
        for digit, where in [(4, 0), (5, stream)]:
            gpu.cuGraphExecKernelNodeSetParams_v2(executable, bottom, trace.node(digit))
            gpu.cuGraphLaunch(executable, where)

    assert set(trace.outcomes(submit)) == {712341235, 712341325, 713241235, 713241325}
    with fails("INVALID_VALUE"):
        gpu.cuGraphExecKernelNodeSetParams_v2(executable, late, trace.node(1))
    with fails("INVALID_VALUE"):
        gpu.add_node(graph, [top, top], trace.node(1))
    gpu.cuGraphDestroy(graph)
    with fails("INVALID_VALUE"):
        gpu.cuGraphExecKernelNodeSetParams_v2(executable, bottom, trace.node(1))
    gpu.cuGraphLaunch(executable, 0)
    gpu.cuGraphExecDestroy(executable)
    with fails("INVALID_HANDLE"):
        gpu.cuGraphLaunch(executable, 0)


@pytest.mark.parametrize(("register", "blocks", "threads"), [("%ctaid.x", 3, 1), ("%t", 1, 96)])
def test_the_seed_orders_blocks_and_warps(new_driver, register, blocks, threads):
    def orders(seed):
        gpu = new_driver(seed=seed).start()
        digit = f"""and.b32 %r0, %t, 31; setp.ne.b32 %p0, %r0, 0; @%p0 ret;
            mov.u32 %r0, {register}; cvt.u64.u32 %d0, %r0; add.u64 %d0, %d0, 1;
            rem.u64 %d0, %d0, 31;"""
        trace = Trace(gpu, digit)
        return trace.outcomes(lambda: gpu.launch(trace.function, blocks, threads, trace.address, 0))

    assert set(orders(1)) == {123, 132, 213, 231, 312, 321}
    assert orders(1) == orders(1) != orders(2)


def test_asynchronous_copies(gpu):
    address = gpu.get("cuMemAllocHost_v2", 8)
    pinned = np.ctypeslib.as_array((ctypes.c_uint32 * 2).from_address(address))
    pageable, device = np.uint32([1]), gpu.allocate(8)
    pinned[:] = 1
    gpu.cuMemcpyHtoDAsync_v2(device, pageable, 4, 0)
    gpu.cuMemcpyHtoDAsync_v2(device + 4, pinned, 4, 0)
    gpu.cuMemcpyDtoHAsync_v2(pinned, device, 8, 0)
    # Only the pageable source may be reused before the copy has run.
    pageable[:] = pinned[:] = 2
    gpu.cuStreamSynchronize(0)
    assert pinned.tolist() == [1, 2]
    with fails("INVALID_VALUE"):
        gpu.cuMemcpyDtoH_v2(pinned[1:], device, 8)
    gpu.cuMemFreeHost(address)


def test_invalid_arguments(gpu, trace):
    memory, host = gpu.allocate(16), np.zeros(32, np.uint8)
    limited = gpu.load(kernel_text(".shared .b8 own[1024];").replace(") {", ") .maxntid 64 {"))

    def launch_with_buffer(size):
        size = np.uint64([size])
        extra = np.uint64([1, host.ctypes.data, 2, size.ctypes.data, 0])
        gpu.cuLaunchKernel(limited, 1, 1, 1, 1, 1, 1, 0, 0, None, extra)

    launch_with_buffer(16)
    gpu.launch(limited, 1, 64, 0, 0, shared=47 << 10)
    for call in [
        lambda: gpu.allocate(0),
        lambda: gpu.cuMemFree_v2(memory + 8),
        lambda: gpu.cuMemcpyHtoD_v2(memory + 1, host, 16),
        lambda: gpu.cuMemcpyHtoD_v2(host, memory, 16),
        lambda: gpu.cuMemcpyDtoH_v2(memory, memory, 16),
        lambda: gpu.cuMemcpyDtoDAsync_v2(memory + 4, memory, 8, 0),
        lambda: gpu.cuMemsetD8Async(memory, 0, 17, 0),
        lambda: gpu.launch(trace.function, 0, 1, 0, 0),
        lambda: gpu.launch(trace.function, (1, 65536), 1, 0, 0),
        lambda: gpu.launch(trace.function, 1, (32, 33), 0, 0),
        lambda: gpu.launch(limited, 1, 65, 0, 0),
        lambda: gpu.launch(limited, 1, 1, 0, 0, shared=(47 << 10) + 1),
        lambda: gpu.cuLaunchKernel(limited, 1, 1, 1, 1, 1, 1, 0, 0, None, None),
        lambda: launch_with_buffer(12),
    ]:
        with fails("INVALID_VALUE"):
            call()
    gpu.cuMemFree_v2(memory)
    with fails("INVALID_VALUE"):
        gpu.cuMemFree_v2(memory)


def test_stale_handles(gpu):
    module = gpu.get("cuModuleLoadData", kernel_text("").encode())
    with fails("NOT_FOUND"):
        gpu.get("cuModuleGetFunction", module, b"other")
    function, graph = gpu.get("cuModuleGetFunction", module, b"k"), gpu.get("cuGraphCreate", 0)
    gpu.add_node(graph, [], gpu.node(function, 0, 0))
    executable = gpu.get("cuGraphInstantiateWithFlags", graph, 0)
    stream, event = gpu.get("cuStreamCreate", 0), gpu.get("cuEventCreate", 0)
    gpu.cuModuleUnload(module)
    gpu.cuStreamDestroy_v2(stream)
    gpu.cuEventDestroy_v2(event)
    for call in [
        lambda: gpu.launch(function, 1, 1, 0, 0),
        lambda: gpu.cuGraphLaunch(executable, 0),
        lambda: gpu.cuStreamSynchronize(stream),
        lambda: gpu.cuEventRecord(event, 0),
        lambda: gpu.cuStreamSynchronize(graph),
    ]:
        with fails("INVALID_HANDLE"):
            call()


def test_contexts(new_driver):
    gpu = new_driver()
    with fails("NOT_INITIALIZED"):
        gpu.get("cuDeviceGet", 0)
    gpu.start().allocate(1)
    with fails("INVALID_DEVICE"):
        gpu.get("cuDeviceGet", 1)
    with ThreadPoolExecutor() as other_thread, fails("INVALID_CONTEXT"):
        other_thread.submit(gpu.allocate, 1).result()
    gpu.cuDevicePrimaryCtxRelease_v2(0)
    with fails("CONTEXT_IS_DESTROYED"):
        gpu.allocate(1)


def test_each_thread_has_a_stack_of_contexts(new_driver):
    gpu = new_driver(devices=2).start()
    first, second = (gpu.get("cuDevicePrimaryCtxRetain", device) for device in range(2))
    stream = gpu.get("cuStreamCreate", 0)
    gpu.cuCtxPushCurrent_v2(second)
    with fails("INVALID_HANDLE"):
        gpu.cuStreamSynchronize(stream)
    with ThreadPoolExecutor() as other_thread:
        assert other_thread.submit(gpu.get, "cuCtxGetCurrent").result() == 0
    assert gpu.get("cuCtxPopCurrent_v2") == second
    gpu.cuStreamSynchronize(stream)

    # Setting replaces the top, and setting none pops it.
    gpu.cuCtxPushCurrent_v2(first)
    gpu.cuCtxSetCurrent(second)
    gpu.cuCtxSetCurrent(0)
    assert gpu.get("cuCtxPopCurrent_v2") == first
    for call in [lambda: gpu.get("cuCtxPopCurrent_v2"), lambda: gpu.cuCtxPushCurrent_v2(0)]:
        with fails("INVALID_CONTEXT"):
            call()


def test_settings(new_driver, capfd):
    with fails("NO_DEVICE"):
        new_driver(devices=0).start()
    gpu = new_driver(memory=1000, capability=86).start()
    assert [gpu.get("cuDeviceGetAttribute", attribute, 0) for attribute in (75, 76)] == [8, 6]
    first = gpu.allocate(600)
    assert gpu.get("cuMemGetInfo_v2", np.uint64([0])) == 400
    with fails("OUT_OF_MEMORY"):
        gpu.allocate(401)
    gpu.cuMemFree_v2(first)
    gpu.allocate(1000)
    assert capfd.readouterr().err == ""
    with fails("INVALID_VALUE"):
        new_driver(memory="1G").start()
    assert "OBLEA_SIM_MEMORY needs a number, not '1G'" in capfd.readouterr().err


def test_injected_failures(new_driver):
    gpu = new_driver(fail="cuMemAlloc:2:2").start()
    gpu.allocate(1)
    with fails("OUT_OF_MEMORY"):
        gpu.allocate(1)
    gpu.allocate(1)
    gpu = new_driver(fail="*:4").start()
    with fails("UNKNOWN"):
        gpu.cuCtxSynchronize()
    gpu = new_driver(fail="cuCtxSynchronize").start()
    for _ in range(2):
        with fails("UNKNOWN"):
            gpu.cuCtxSynchronize()


def test_log(new_driver, tmp_path):
    gpu = new_driver(log=tmp_path / "log").start()
    trace = Trace(gpu)
    trace.launch(1)
    gpu.download(trace.address, 1)
    with fails("INVALID_VALUE"):
        gpu.allocate(0)
    lines = (tmp_path / "log").read_text().splitlines()
    assert "cuMemcpyHtoD 0 8" in lines
    assert lines[-4:] == [
        "cuLaunchKernel 0 1",
        "kernel:k 0 9",
        "cuMemcpyDtoH 0 4",
        "cuMemAlloc 1 0",
    ]


def test_names_and_results_are_those_of_the_header():
    nvcc = shutil.which("nvcc")
    path = nvcc and Path(nvcc).resolve().parents[1] / "include" / "cuda.h"
    if not path or not path.exists():
        pytest.skip("cuda.h is not installed")
    header, folder = path.read_text(), Path(__file__).parent / "simulator"
    results = re.findall(r"^RESULT\(\w+, (\d+), (\w+)", (folder / "Results.def").read_text(), re.M)
    sources = "".join(source.read_text() for source in folder.glob("driver/*.cpp"))
    functions = re.findall(r"DRIVER_FUNCTION (\w+)\(([^)]*)\)", sources)
    assert results and functions
    for value, name in results:
        assert re.search(rf"\b{name} += {value}\b", header), name
    # The header declares the old name, and has a macro that turns it into the exported one.
    renames = dict(re.findall(r"#define (cu\w+) +(?:__CUDA_API_PT\w+\()?(cu\w+)", header))
    declarations = re.findall(r"CUresult CUDAAPI (\w+)\(([^)]*)\)", header)
    declared = {(renames.get(name, name), text.count(",")) for name, text in declarations}
    exported = {(name, text.count(",")) for name, text in functions}
    assert exported - declared == {("cuEventElapsedTime", 2)}
