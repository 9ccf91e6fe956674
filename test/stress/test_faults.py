"""The machine lets a program down: the error is clear, and no earlier file is lost."""

import os
import shutil
import signal
import subprocess
import time

import numpy as np
import pytest
from safetensors.numpy import load_file

ONE = "Tensor.ones<float32>([1])"
IMPOSSIBLE = {
    "tensor": ("Tensor.zeros<float32>([1L << 40]);", "OUT_OF_MEMORY"),
    "scratch": (f"{ONE}.broadcastTo([1L << 40]).argsort(0);", "OUT_OF_MEMORY"),
    "array": ("heap int64[1L << 61];", "OUT_OF_MEMORY"),
    "shape": ("Tensor.ones<float32>([1L << 32, 1L << 32]);", "SHAPE"),
    "empty shape": ("Tensor.ones<float32>([1L << 62, 0, 1L << 62]).sumAxis(1);", "SHAPE"),
    "broadcast": (f"var t = {ONE}.broadcastTo([1L << 31]); t.reshape([-1, 1]) * t;", "SHAPE"),
    "product": (f"var t = {ONE}.broadcastTo([1L << 33, 1]); t.matmul(t.transpose());", "SHAPE"),
    "padding": (f"{ONE}.pad([0x7FFFFFFFFFFFFFFFL, 5]);", "SHAPE"),
    "constructors": ("class N { N next = heap N(); } heap N();", "STACK_OVERFLOW"),
    "toString": (
        'class N { String toString() { return "a" + this; } } heap N().toString();',
        "STACK_OVERFLOW",
    ),
    "planned recursion": ("@Jit static float32 f(float32 x) { return f(x) + 1; } f(1);", "LIMIT"),
}

CHAIN = "N h = null; while (true) {{ var x = heap N(); x.next = h; h = x; {} }}"
INSATIABLE = {
    "objects": "class N { N next; int64 a; int64 b; int64 c; int64 d; } " + CHAIN.format(""),
    "tensors": "class N { N next; Tensor<float32> t; } " + CHAIN.format(f"x.t = {ONE};"),
    "tape": "Grad(Grad((float64 x) -> { while (x > 0) x = Math.sin(x) + 1; return x; }))(1);",
    "text": 'String s = "ab"; while (true) s = s + s;',
    "replacements": 'String s = "ab"; while (true) s = s.replace("a", s + s + s + s);',
}

SAVER = """\
import oblea.data.*;
class State { Tensor<int64> first; Tensor<int64> last; }
var state = heap State();
for (int64 i = 0; i < int64.parse(System.args()[1]); i++) {
    state.first = state.last = Tensor.full([int64.parse(System.args()[2])], i);
    state.last = state.last + 0;
    Checkpoint.save(System.args()[0], state);
    System.stdout.println(i);
    System.stdout.flush();
}
"""

# Each function has a kernel of its own, so a cold run writes many entries.
KERNELS = "var t = Tensor.ones<float32>([40]);\n" + "".join(
    f"System.stdout.println(Fuse(x -> (x{' + x' * i}).sum())(t));\nSystem.stdout.flush();\n"
    for i in range(12)
)
SUMS = "".join(f"{40 * (i + 1)}\n" for i in range(12))


def start(*command, env=None):
    pipe = subprocess.PIPE
    command = list(map(str, command))
    return subprocess.Popen(
        command, env=os.environ | (env or {}), stdout=pipe, stderr=pipe, text=True
    )


@pytest.mark.parametrize("name", IMPOSSIBLE)
def test_impossible_request(run_source, name):
    text, code = IMPOSSIBLE[name]
    result = run_source(text)
    assert result.returncode == 1
    assert result.stderr.startswith("main.oblea:1:")
    assert f"error[CAJETA_ERROR_{code}]" in result.stderr


@pytest.mark.parametrize("name", INSATIABLE)
def test_memory_runs_out(oblea_path, tmp_path, name):
    (tmp_path / "main.oblea").write_text(INSATIABLE[name])
    command = (
        "prlimit",
        f"--as={1 << 30}",
        oblea_path,
        "run",
        "--threads=1",
        tmp_path / "main.oblea",
    )
    process = start(*command, env={"OBLEA_GUARD": "0"})
    errors = process.communicate()[1]
    assert process.returncode == 1, errors
    assert "main.oblea:1:" in errors
    assert "error[CAJETA_ERROR_OUT_OF_MEMORY]" in errors


def assert_whole(path):
    state = load_file(path)
    assert np.ptp(np.concatenate([state["first"], state["last"]])) == 0
    return state["first"][0]


def test_kill_during_a_checkpoint(oblea_path, tmp_path):
    (tmp_path / "main.oblea").write_text(SAVER)
    for delay in np.linspace(0, 0.03, 8):
        with start(
            oblea_path, "run", tmp_path / "main.oblea", "--", tmp_path / "c", 10**9, 300_000
        ) as process:
            assert process.stdout.readline() == "0\n"
            time.sleep(delay)
            process.kill()
            finished = process.stdout.read().split()
        assert process.returncode == -signal.SIGKILL
        assert assert_whole(tmp_path / "c") >= len(finished)


def test_kill_during_cache_writes(oblea, oblea_path, tmp_path):
    (tmp_path / "main.oblea").write_text(KERNELS)
    env = {"OBLEA_CACHE_DIR": str(tmp_path / "cache")}
    for lines in range(1, 11):
        with start(oblea_path, "run", tmp_path / "main.oblea", env=env) as process:
            assert [process.stdout.readline() for _ in range(lines)] == SUMS.splitlines(True)[
                :lines
            ]
            time.sleep(lines * 0.002)
            process.kill()
    assert oblea("run", tmp_path / "main.oblea", env=env).stdout == SUMS


@pytest.mark.parametrize("size", ["128M", "16K"])
def test_eight_processes_share_a_cache(oblea_path, tmp_path, size):
    (tmp_path / "main.oblea").write_text(KERNELS)
    env = {"OBLEA_CACHE_DIR": str(tmp_path / "cache"), "OBLEA_CACHE_SIZE": size}
    processes = [start(oblea_path, "run", tmp_path / "main.oblea", env=env) for _ in range(8)]
    assert [process.communicate() for process in processes] == [(SUMS, "")] * 8


def test_disk_that_is_really_full(oblea_path, tmp_path):
    """The checkpoint and the cache lie on a small file system that only this test can see."""
    (tmp_path / "main.oblea").write_text(SAVER)
    (tmp_path / "disk").mkdir()
    private = ["unshare", "--map-root-user", "--mount", "sh", "-c"]
    mount = "mount -t tmpfs -o size=256k none disk"
    if not shutil.which("unshare") or subprocess.run([*private, mount], cwd=tmp_path).returncode:
        pytest.skip("this user cannot mount a private file system")
    script = f"""{mount}
        "$0" run main.oblea -- disk/c 3 100
        cat /dev/zero > disk/rest 2> /dev/null
        OBLEA_CACHE_DIR=disk/cache "$0" run main.oblea -- disk/c 1 100
        echo $?; cp disk/c kept"""
    result = subprocess.run(
        [*private, script, oblea_path], cwd=tmp_path, capture_output=True, text=True
    )
    assert result.stdout.split() == ["0", "1", "2", "1"]
    assert "cannot write 'disk/c': No space left on device" in result.stderr
    assert assert_whole(tmp_path / "kept") == 2
