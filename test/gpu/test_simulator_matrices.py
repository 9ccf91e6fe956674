"""The stand-in's asynchronous copies, tensor cores and large shared memory."""

from ctypes import c_int

import numpy as np
import pytest
from stand_in import DriverError, kernel_text

TILE = ".shared .align 32 .b8 tile[2048];"
# Each thread copies its 16 bytes of %a to the tile, at %r0.
COPY = """mov.u32 %r1, tile; mad.lo.u32 %r0, %t, 16, %r1; mad.wide.u32 %d0, %t, 16, %a;
  cp.async.cg.shared.global [%r0], [%d0], 16, BYTES; cp.async.commit_group;"""
GIVE = "mad.wide.u32 %d1, %t, 4, %b; st.global.b32 [%d1], %r2;"


def run(gpu, body, source, threads=32, results=256):
    target = gpu.upload(np.zeros(results, np.uint32))
    gpu.launch(gpu.load(kernel_text(body, TILE)), 1, threads, gpu.upload(source), target)
    return gpu.download(target, results)


@pytest.mark.parametrize(
    ("size", "pending", "wanted"), [(16, 0, 4 * np.arange(32)), (0, 0, 0), (16, 1, 2**32 - 1)]
)
def test_a_copy_arrives_only_when_it_is_awaited(gpu, size, pending, wanted):
    body = COPY.replace("BYTES", str(size))
    body += f"cp.async.wait_group {pending}; ld.shared.b32 %r2, [%r0]; {GIVE}"
    np.testing.assert_array_equal(run(gpu, body, np.arange(128, dtype=np.uint32))[:32], wanted)


def test_another_thread_needs_a_barrier_after_the_wait(gpu, capfd):
    body = COPY.replace("BYTES", "16")
    body += "bar.sync 0; cp.async.wait_group 0; ld.shared.b32 %r2, [tile];"
    with pytest.raises(DriverError, match="LAUNCH_FAILED"):
        run(gpu, body, np.arange(128, dtype=np.uint32))
    assert "a race" in capfd.readouterr().err


def product(left, right, start=0):
    def fragment(name):
        return "{" + ", ".join(f"%{name}{i}" for i in range(8)) + "}"

    x, y, z = map(fragment, "xyz")
    shape = "sync.aligned.m16n16k16"
    return f""".reg .b32 %x<8>, %y<8>, %z<8>; {"".join(f"mov.b32 %z{i}, 0;" for i in range(8))}
      {COPY.replace("BYTES", "16")}
      cp.async.cg.shared.global [%r0+512], [%d0+512], 16, 16; cp.async.commit_group;
      cp.async.wait_group 0; bar.sync 0;
      wmma.load.a.{shape}.{left}.shared.f16 {x}, [tile+{start}], 16;
      wmma.load.b.{shape}.{right}.shared.f16 {y}, [tile+512], 16;
      wmma.mma.{shape}.{left}.{right}.f32.f32 {z}, {x}, {y}, {z};
      wmma.store.d.{shape}.row.shared.f32 [tile+1024], {z}, 16; bar.sync 0;
      mad.lo.u32 %r0, %t, 32, %r1; mad.wide.u32 %d1, %t, 32, %b;
      ld.shared.v2.b64 {{%d2, %d3}}, [%r0+1024]; st.global.v2.b64 [%d1], {{%d2, %d3}};
      ld.shared.v2.b64 {{%d2, %d3}}, [%r0+1040]; st.global.v2.b64 [%d1+16], {{%d2, %d3}};"""


@pytest.mark.parametrize("left", ["row", "col"])
@pytest.mark.parametrize("right", ["row", "col"])
def test_fragments_multiply_in_each_layout(gpu, left, right):
    a, b = np.random.default_rng(1).integers(-9, 9, (2, 16, 16)).astype(np.float16)
    stored = np.stack([a if left == "row" else a.T, b if right == "row" else b.T])
    got = run(gpu, product(left, right), stored).view(np.float32).reshape(16, 16)
    np.testing.assert_array_equal(got, a.astype(np.float32) @ b.astype(np.float32))


def test_a_matrix_starts_at_a_multiple_of_32_bytes(gpu):
    with pytest.raises(DriverError, match="MISALIGNED"):
        run(gpu, product("row", "row", start=16), np.zeros(512, np.float16))


def test_much_shared_memory_must_be_asked_for(gpu):
    function = gpu.load(kernel_text(""))
    with pytest.raises(DriverError, match="INVALID_VALUE"):
        gpu.launch(function, 1, 1, 0, 0, shared=60000)
    gpu.cuFuncSetAttribute(function, c_int(8), c_int(60000))
    gpu.launch(function, 1, 1, 0, 0, shared=60000)
    with pytest.raises(DriverError, match="INVALID_VALUE"):
        gpu.cuFuncSetAttribute(function, c_int(8), c_int(100 << 10))
