"""What the stand-in refuses to load, and what it traps."""

import ctypes
import errno
import os

import numpy as np
import pytest
from stand_in import HEADER, DriverError, kernel_text

SHARED = """.shared .align 16 .b8 one[256]; .shared .align 16 .b8 two[256];
  .extern .shared .align 16 .b8 dynamic[]; .const .b32 table[2] = {1, 2};"""
# Each thread's own word of `one`, and that of the thread with the bit `%b` flipped.
WORDS = """mov.u32 %r0, one; mad.lo.u32 %r1, %t, 4, %r0;
  cvt.u32.u64 %r2, %b; xor.b32 %r2, %r2, %t; mad.lo.u32 %r2, %r2, 4, %r0;"""
WRITE, READ = "st.shared.b32 [%r1], %t;", "ld.shared.b32 %r3, [%r2];"
READ_FIRST = "ld.shared.b32 %r3, [one];"
BARRIER, WARP_BARRIER = "bar.sync 0;", "bar.warp.sync -1;"
LOW_LANES = "setp.lt.u32 %p0, %t, 16;"


def run(gpu, body, second=0, threads=64, blocks=1):
    """%a points to 64 bytes, of which the first 30 are written."""
    memory = gpu.allocate(64)
    gpu.cuMemsetD8_v2(memory, 0, 30)
    gpu.launch(gpu.load(kernel_text(body, SHARED)), blocks, threads, memory, second, shared=8)
    gpu.cuCtxSynchronize()


@pytest.mark.parametrize(
    ("body", "error", "reason"),
    [
        ("st.global.b8 [%a+64], 0;", "ILLEGAL_ADDRESS", "offset 64 of an allocation of 64 bytes"),
        ("ld.global.b32 %r0, [%a+-4];", "ILLEGAL_ADDRESS", "out of bounds, at offset -4"),
        ("ld.b32 %r0, [%b];", "ILLEGAL_ADDRESS", "not a device address"),
        ("ld.global.b32 %r0, [%a+28];", "ILLEGAL_ADDRESS", "unwritten"),
        ("ld.global.b32 %r0, [%a+2];", "MISALIGNED_ADDRESS", "load of 4 bytes"),
        ("st.global.v2.b64 [%a+8], {%a, %a};", "MISALIGNED_ADDRESS", "store of 16 bytes"),
        ("ld.shared.b16 %h0, [one+1];", "MISALIGNED_ADDRESS", "shared address"),
        ("st.shared.b8 [one+256], 0; ld.shared.b8 %h0, [two];", "ILLEGAL_ADDRESS", "out of bounds"),
        ("st.shared.b8 [two+-1], 0;", "ILLEGAL_ADDRESS", "out of bounds"),
        ("st.shared.b32 [dynamic+8], 0;", "ILLEGAL_ADDRESS", "out of bounds"),
        ("ld.shared.b32 %r0, [dynamic+4];", "ILLEGAL_ADDRESS", "unwritten"),
        ("cvta.shared.u64 %d0, one; ld.b32 %r0, [%d0];", "ILLEGAL_ADDRESS", "unwritten"),
        (f"{WORDS} st.shared.b16 [%r1], 0; {READ}", "ILLEGAL_ADDRESS", "unwritten"),
        (".local .b32 own[2]; ld.local.b32 %r0, [own];", "ILLEGAL_ADDRESS", "unwritten"),
        (".local .b32 own[2]; st.local.b32 [own+8], 0;", "ILLEGAL_ADDRESS", "out of bounds"),
        ("ld.const.b32 %r0, [table+8];", "ILLEGAL_ADDRESS", "out of bounds"),
        ("cvta.const.u64 %d0, table; st.b32 [%d0], 0;", "ILLEGAL_ADDRESS", "another state space"),
        ("trap;", "LAUNCH_FAILED", "trapped"),
        ("l: .branchtargets x; brx.idx %t, l; x:", "LAUNCH_FAILED", "trapped"),
        ("again: bra again;", "LAUNCH_TIMEOUT", "OBLEA_SIM_STEPS"),
        (f"{LOW_LANES} @%p0 bra.uni end; end:", "ILLEGAL_INSTRUCTION", "diverges"),
        (f"{LOW_LANES} @%p0 {BARRIER} {BARRIER}", "ILLEGAL_INSTRUCTION", "another barrier"),
        (f"{LOW_LANES} @%p0 {WARP_BARRIER} {BARRIER}", "ILLEGAL_INSTRUCTION", "never arrives"),
        (
            f"{LOW_LANES} @%p0 ret; shfl.sync.bfly.b32 %r0, %t, 1, 31, -1;",
            "ILLEGAL_INSTRUCTION",
            "lane 0 is in the mask but never arrives",
        ),
        (
            f"{LOW_LANES} @%p0 shfl.sync.bfly.b32 %r0, %t, 16, 31, 0xffff;",
            "ILLEGAL_INSTRUCTION",
            "reads lane 16",
        ),
        ("bar.warp.sync 0xffff;", "ILLEGAL_INSTRUCTION", "not in its own mask"),
        ("not.b32 %r0, %t; bar.warp.sync %r0;", "ILLEGAL_INSTRUCTION", "disagree"),
    ],
)
def test_trap(new_driver, capfd, body, error, reason):
    with pytest.raises(DriverError, match=error):
        run(new_driver(steps=10000).start(), body)
    assert reason in capfd.readouterr().err


def test_a_trap_is_located_and_sticky(gpu, capfd):
    body = """mov.u32 %r0, %ctaid.y; mad.lo.u32 %r0, %r0, 100, %t; setp.eq.u32 %p0, %r0, 237;
              @%p0 st.global.b16 [%b+6], 0;"""
    text = kernel_text(body)
    gpu.launch(gpu.load(text), (1, 3), 64, 0, 0x1000)
    assert capfd.readouterr().err == ""
    for call in [gpu.cuCtxSynchronize, lambda: gpu.allocate(4), gpu.cuCtxSynchronize]:
        with pytest.raises(DriverError, match="ILLEGAL_ADDRESS"):
            call()
    line = text[: text.index("@%p0")].count("\n") + 1
    assert capfd.readouterr().err == (
        f"cuda simulator: cuCtxSynchronize: kernel k, PTX line {line}, block (0,2,0), thread "
        "(37,0,0): store of 2 bytes at global address 0x1006: not a device address\n"
    )


def test_use_after_free(gpu, capfd):
    freed = gpu.upload(np.zeros(4))
    gpu.cuMemFree_v2(freed)
    with pytest.raises(DriverError, match="ILLEGAL_ADDRESS"):
        run(gpu, "ld.global.b32 %r0, [%b];", freed)
    assert "use after free" in capfd.readouterr().err


def test_copies_carry_unwritten_bytes(gpu):
    source, target = gpu.allocate(300), gpu.upload(np.zeros(300, np.uint8))
    gpu.cuMemsetD8_v2(source, 7, 200)
    gpu.cuMemcpyDtoD_v2(target + 3, source + 1, 250)
    expected = [0] * 3 + [7] * 199 + [255] * 51 + [0] * 47
    assert gpu.download(target, 300, np.uint8).tolist() == expected
    for offset in (201, 253):
        run(gpu, "ld.global.b8 %h0, [%b];", target + offset)
    with pytest.raises(DriverError, match="ILLEGAL_ADDRESS"):
        run(gpu, "ld.global.b8 %h0, [%b];", target + 202)


def test_a_kernel_that_stops_at_lengths_fills_the_rest_with_nan(gpu):
    memory = gpu.allocate(8)
    gpu.cuMemsetD8_v2(memory, 7, 4)
    text = kernel_text("ld.global.b32 %r0, [%a+4]; st.global.b32 [%a], %r0;")
    gpu.launch(gpu.load(text.replace(".entry k(", ".entry k_within("), "k_within"), 1, 1, memory, 0)
    assert gpu.download(memory, 8, np.uint8).tolist() == [255] * 8


def test_a_block_does_not_inherit_shared_memory(new_driver):
    body = f"{WORDS} mov.u32 %r4, %ctaid.x; setp.eq.u32 %p0, %r4, 0; @%p0 {WRITE} {READ}"
    for seed in range(4):
        with pytest.raises(DriverError, match="ILLEGAL_ADDRESS"):
            run(new_driver(seed=seed).start(), body, blocks=2)


def test_the_host_cannot_follow_a_device_address(gpu, tmp_path):
    libc = ctypes.CDLL(None, use_errno=True)
    file = os.open(tmp_path / "out", os.O_WRONLY | os.O_CREAT)
    written = libc.write(file, ctypes.c_void_p(gpu.upload(np.zeros(4))), ctypes.c_size_t(4))
    os.close(file)
    assert (written, ctypes.get_errno()) == (-1, errno.EFAULT)


@pytest.mark.parametrize(
    ("body", "partner", "races"),
    [
        ([WRITE, READ], 0, False),
        ([WRITE, READ], 1, True),
        ([WRITE, WARP_BARRIER, READ], 1, False),
        ([WRITE, BARRIER, WRITE, WARP_BARRIER, READ], 32, True),
        ([WRITE, BARRIER, READ], 32, False),
        ([WRITE, BARRIER, READ, WRITE], 1, True),
        ([WRITE, BARRIER, READ, WRITE], 32, True),
        ([WRITE, BARRIER, READ, WARP_BARRIER, WRITE], 1, False),
        ([WRITE, BARRIER, READ, BARRIER, WRITE], 32, False),
        # The thread that writes is one of two that have read.
        ([WRITE, BARRIER, READ, "ld.shared.b32 %r3, [%r1];", WRITE], 1, True),
        (["st.shared.b32 [one], %t;"], 0, True),
        ([WRITE, BARRIER, READ_FIRST, READ_FIRST, WARP_BARRIER, WRITE], 0, True),
        ([WRITE, BARRIER, READ_FIRST, BARRIER, WRITE], 0, False),
        ([WRITE, BARRIER, READ_FIRST, BARRIER, READ, WRITE], 1, True),
        # Threads that have exited do not hold up a barrier.
        ([WRITE, LOW_LANES, "@%p0 ret;", BARRIER, READ], 16, False),
    ],
)
def test_races_in_shared_memory(gpu, capfd, body, partner, races):
    try:
        run(gpu, WORDS + "".join(body), partner, blocks=2)
    except DriverError as error:
        assert races and "LAUNCH_FAILED" in str(error)
    assert ("a race" in capfd.readouterr().err) == races


def refusal(gpu, text):
    log = ctypes.create_string_buffer(200)
    values = np.uint64([ctypes.addressof(log), len(log)])
    with pytest.raises(DriverError, match="INVALID_PTX"):
        gpu.get("cuModuleLoadDataEx", text.encode(), 2, np.int32([5, 6]), values)
    assert values[1] == len(log.value)
    return log.value.decode()


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        ("frobnicate.b32 %r0, %r1;", "unknown instruction"),
        ("atom.global.add.f32 %r0, [%a], %r1;", "unknown instruction"),
        ("ex2.approx.f32 %r0, %r1;", "unknown instruction"),
        ("add.rn.ftz.f32 %r0, %r1, %r2;", "unknown modifier .ftz"),
        ("add.sat.s32 %r0, %r1, %r2;", "unknown modifier .sat"),
        ("add.rn.rz.f32 %r0, %r1, %r2;", "unknown modifier .rz"),
        ("cvt.rn.f64.f32 %d0, %r0;", "unknown modifier .rn"),
        ("ld.global.acquire.gpu.b32 %r0, [%a];", "unknown modifier .acquire"),
        ("div.approx.f32 %r0, %r1, %r2;", "needs one of .rn"),
        ("cvt.s32.f32 %r0, %r1;", "needs one of .rni"),
        ("setp.ltu.s32 %p0, %r0, %r1;", "needs one of .lt"),
        ("shfl.bfly.b32 %r0, %r1, 1, 31;", "needs .sync"),
        ("mul.f32 %r0, %r1, %r2;", "without .rn"),
        ("sub.f16 %h0, %h1, %h2;", "without .rn"),
        ("add.b32 %r0, %r1, %r2;", "the type must be"),
        ("add.s32 %r0, %r1;", "too few operands"),
        ("bar.sync 0, 64;", "too many operands"),
        ("add.s32 %r0, %r1, %d0;", "64 bits instead of 32"),
        ("add.rn.f32 %r0, %r1, 1;", "an integer stands"),
        ("mov.u32 %r0, %clock;", "unknown name '%clock'"),
        ("mov.u32 %tid.x, 0;", "a result must go to a register"),
        ("{ .reg .b32 inner; } mov.b32 inner, 0;", "unknown name 'inner'"),
        ("ld.param.b64 %d0, [first+8];", "outside the parameter"),
        ("ld.global.v2.b32 {%r0}, [%a];", "wrong length"),
        ("bra nowhere;", "unknown label"),
        ("@%r0 ret;", "not a predicate"),
        ("call.uni sin, (x);", "calls are not supported"),
        (".shared .b8 big[49153];", "exceeds the 49152 bytes"),
        (".loc 1 2 3", "unknown directive"),
    ],
)
def test_refusal(gpu, body, reason):
    text = kernel_text("ret; " + body)
    message = refusal(gpu, text)
    assert message.startswith(f"PTX line {text.count(chr(10))}: ") and reason in message


def test_refused_modules(new_driver):
    gpu = new_driver(memory=100).start()
    assert "calls are not" in refusal(gpu, HEADER + ".extern .func sin();")
    assert "expected '.version'" in refusal(gpu, "\x7fELF")
    text = kernel_text("bra end; /* comment */ end: ret;", ".global .b8 table[60] = {1, 2};")
    for end in range(text.index(".visible") + 1, len(text)):
        refusal(gpu, text[:end])
    # None of those has kept its table.
    gpu.load(text)


def test_targets(new_driver):
    general, specific = kernel_text(""), kernel_text("").replace("sm_90", "sm_90a")
    assert "'sm_90' does not run" in refusal(new_driver(capability=80).start(), general)
    new_driver(capability=90).start().load(specific)
    newer = new_driver(capability=100).start()
    newer.load(general)
    assert "'sm_90a' does not run" in refusal(newer, specific)
