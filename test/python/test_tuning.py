"""Kernels are optimized in the background, whatever the process does meanwhile."""

import os
import subprocess
import sys

import pytest

START = """
import os, time
import numpy as np, oblea
oblea.set_threads(2)
f = oblea.compile('''@Jit static Tensor<float32> f(Tensor<float32> x) {
    return (x @ x).gelu().softmax() + x.sin().sum(axis: 0);
}''').f
x = np.random.default_rng(0).random((70, 70), np.float32)
first = f(x)
for _ in range(40): f(x)
"""


def run(script, folder, size="0", tuning="later"):
    settings = {"OBLEA_TUNING": tuning, "OBLEA_CACHE_DIR": str(folder), "OBLEA_CACHE_SIZE": size}
    done = subprocess.run(
        [sys.executable, "-W", "ignore", "-c", START + script],
        env=os.environ | settings | {"PYTHONPATH": os.pathsep.join(sys.path)},
        capture_output=True,
        text=True,
        timeout=120,
        check=False,
    )
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout


def test_the_bits_stay_while_the_code_changes(tmp_path):
    script = "end = time.time() + 0.5\nwhile time.time() < end: assert (f(x) == first).all()"
    assert run(script + "\nprint('same')", tmp_path) == "same\n"


@pytest.mark.parametrize("pause", [0, 0.02])
def test_a_process_may_fork_and_end_at_any_time(tmp_path, pause):
    script = f"""
time.sleep({pause})
if os.fork() == 0:
    raise SystemExit(int((f(x) != first).any() or f(x.T).shape != x.shape))
print(os.wait()[1])
for _ in range(40): f(x[:1, :1])
time.sleep({pause})"""
    assert run(script, tmp_path) == "0\n"


def test_the_next_process_finds_the_optimized_code(tmp_path):
    script = "print(oblea.counters()['kernelCompiles'])"
    assert int(run(script, tmp_path, "9M")) > 0
    assert int(run(script, tmp_path, "9M", "first")) == 0


def test_a_program_can_wait_for_the_optimized_code(tmp_path):
    # The process ends without finishing anything, so the cache has only what it waited for.
    wait = "oblea.compile('static void wait() { Runtime.finishTuning(); }').wait()\nos._exit(0)"
    run(wait, tmp_path, "9M")
    assert int(run("print(oblea.counters()['kernelCompiles'])", tmp_path, "9M", "first")) == 0
