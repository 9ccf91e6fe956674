"""`target="cuda"`, on the stand-in for the driver."""

from pathlib import Path

import pytest

SIMULATOR = Path(__file__).parents[2] / "build" / "simulator"
SOURCE = """
@Fuse static Tensor<float32> f(Tensor<float32> t) { return t * t + t; }
@Grad static float32 loss(Tensor<float32> w, Tensor<float32> x) { return Tensor.sum(f(w) * x); }
@Jit static void bump(Tensor<float32> t) { t.assign(t + 1); }
@Jit static void put(Tensor<float32> to, Tensor<float32> from) { to.assign(from + 1); }
@Jit static float32 seen(Tensor<float32> a, Tensor<float32> b) { bump(a); return b.sum(); }
@Jit static void both(Tensor<float32> a, Tensor<float32> b) { bump(a); bump(b); }
static float32 steps(Tensor<float32> a, Tensor<float32> b) {
    float32 before = b.sum();
    bump(a);
    float32 after = b.get1(1) + b.sum();
    b.set1(1, 100.0f);
    return before + after + a.sum();
}
static Tensor<float32> flat(Tensor<float32> t) { return t.transpose().reshape([-1]); }
static void often(Tensor<float32> t) { for (int32 i = 0; i < 20; i++) bump(t); }
static void bumpAndTalk(Tensor<float32> t) { bump(t); System.stdout.print("!"); }
static void bumpAndFail(Tensor<float32> t) { bump(t); assert false : "no"; }
static float32 second(Tensor<float32> t) { return t[1]; }
static int64 count(Tensor<int64> t) { return t.size(); }
static Tensor<float32> reversed(Tensor<float32> t) { return t[::-1]; }
class Box { Tensor<float32> t = Tensor.ones<float32>([3]); static Box only = heap Box(); }
static Box only() { return Box.only; }
static float32 step() { bump(Box.only.t); return Box.only.t.sum(); }
static void stepAndDrop(Box b) { bump(b.t); b.t = null; }
"""
START = f"""
import ctypes, numpy as np, oblea, os, sys
m, cpu = oblea.compile({SOURCE!r}, target="cuda"), oblea.compile({SOURCE!r})
x = np.array([1, 2, 3], np.float32)
def moved(call):
    before = oblea.counters()["transferredBytes"]
    call()
    return oblea.counters()["transferredBytes"] - before
"""


@pytest.fixture
def on_gpu(python, monkeypatch):
    monkeypatch.setenv("LD_LIBRARY_PATH", str(SIMULATOR))
    monkeypatch.setenv("OBLEA_SIM_DEVICES", "2")
    return lambda script: python(START + script)


def test_results_stay_in_step(on_gpu):
    on_gpu("""
y = m.f(x)
m.bump(y)
assert list(y) == [3, 7, 13]
y[0] = 0
assert list(m.f(y)) == [0, 56, 182]
m.bump(y[1:])
cpu.bump(y)
assert m.seen(x, y) == 25 and list(y) == [1, 9, 15]
""")


def test_a_reshape_that_copies_sees_the_latest_elements(on_gpu):
    on_gpu("""
y = m.f(np.ones((2, 2), np.float32))
for n, module in enumerate([m, cpu, cpu, m]):
    y[0, 1] = n
    assert list(module.flat(y)) == [2, 2, n, 2]
""")


def test_what_a_field_holds_stays_in_step(on_gpu):
    on_gpu("""
box = m.only()
t = box.t
assert m.step() == 6 and list(t) == [2, 2, 2]
t[0] = 10
assert m.step() == 17
box.t = x
assert m.step() == 9 and list(x) == [2, 3, 4]
x[0] = 0
assert m.step() == 10
m.stepAndDrop(box)
assert list(x) == [2, 5, 6]
try:
    m.bumpAndFail(x)
except oblea.RunError:
    pass
assert list(x) == [3, 6, 7]
""")


def test_only_what_python_can_see_moves_and_once_a_call(on_gpu):
    on_gpu("""
m.often(x)
assert moved(lambda: m.often(x)) == 2 * x.nbytes
m.step()
resident = moved(m.step)
t = m.only().t
assert moved(m.step) == resident + 2 * t.nbytes
del t
m.step()
assert moved(m.step) == resident
""")


def test_overlapping_arguments_act_as_on_the_cpu(on_gpu):
    on_gpu("""
r = m.loss(x, x)
assert (r.value, list(r.grads)) == (50, [3, 10, 21])
s = np.s_
pairs = [(s[:], s[:]), (s[1:], s[:-1]), (s[:], s[::-1]), (s[::2], s[1::2]), (s[:4], s[2:6])]
def plain():
    return np.arange(8, dtype=np.float32)
def result():
    return m.f(plain())
def packed():
    return np.array([(0, n) for n in range(8)], "u1,f4")["f1"]
for make in (plain, result, packed):
    for name in ("put", "seen", "both", "steps"):
        for a, b in pairs:
            ours = make()
            theirs = ours.copy()
            assert m[name](ours[a], ours[b]) == cpu[name](theirs[a], theirs[b]), (make, name, a, b)
            assert list(ours) == list(theirs), (make, name, a, b)
""")


def test_the_gaps_of_a_strided_array_are_not_written(on_gpu):
    on_gpu("""
class Meanwhile:
    def write(self, text):
        x[1] = 50
sys.stdout, out = Meanwhile(), sys.stdout
m.bumpAndTalk(x[::2])
sys.stdout = out
assert list(x) == [2, 50, 4]
""")


def test_threads_may_work_on_columns_of_one_array(on_gpu):
    on_gpu("""
from concurrent.futures import ThreadPoolExecutor
table = np.zeros((5, 3), np.float32)
def work(column):
    for _ in range(10):
        m.often(column)
        column += 1
with ThreadPoolExecutor(3) as pool:
    list(pool.map(work, table.T))
assert (table == 210).all(), table
""")


def test_another_library_keeps_its_context(on_gpu):
    on_gpu("""
cuda = ctypes.CDLL("libcuda.so.1")
def current():
    context = ctypes.c_void_p()
    assert cuda.cuCtxGetCurrent(ctypes.byref(context)) == 0
    return context.value
m.bump(x)
assert current() is None
theirs = ctypes.c_void_p()
assert cuda.cuDevicePrimaryCtxRetain(ctypes.byref(theirs), 1) == cuda.cuCtxSetCurrent(theirs) == 0
m.bump(x)
assert list(m.f(x)) == [12, 20, 30] and current() == theirs.value
assert cuda.cuCtxPopCurrent_v2(None) == 0 and current() is None
""")


def test_a_forked_child_gets_a_clear_error(on_gpu):
    printed = on_gpu("""
y = m.f(x)
if os.fork() == 0:
    for attempt in (lambda: m.f(x), lambda: oblea.compile("", target="cuda")):
        try:
            attempt()
        except oblea.RunError as error:
            print(error.code, "forked" in error.message, "spawn" in error.message)
    print(cpu.f(y))
    sys.exit()
assert os.wait()[1] == 0 and list(m.f(x)) == list(y)
""")
    assert printed == "CAJETA_ERROR_DEVICE True True\n" * 2 + "[  6.  42. 156.]\n"


@pytest.fixture
def with_arrays(on_gpu):
    start = f"""
sys.path.insert(0, {str(Path(__file__).parent)!r})
from cuda_arrays import Array
from pytest import raises
a = Array.of([1, 2, 3, 4])
"""
    return lambda script: on_gpu(start + script)


def test_a_chain_of_calls_on_cuda_arrays_moves_nothing(with_arrays):
    with_arrays("""
results = []
assert moved(lambda: results.append(Array.from_dlpack(m.f(m.f(a))))) == 0
assert results[0].read() == [6, 42, 156, 420] and a.streams[0] > 2
y = m.f(a)
assert (type(y), y.shape, y.dtype) == (oblea.DeviceArray, (4,), np.float32)
assert np.asarray(y).tolist() == np.from_dlpack(y, device="cpu").tolist() == [2, 6, 12, 20]
assert Array.from_dlpack(y).address == Array.from_dlpack(y).address
value, grads = m.loss(a, y)
assert value == 584 and Array.from_dlpack(grads).read() == [6, 30, 84, 180]
assert type(m.f(x)) is np.ndarray
""")


def test_both_libraries_see_each_others_writes(with_arrays):
    with_arrays("""
m.bump(a.part(0, 2, 2))
assert a.read() == [2, 2, 4, 4]
assert m.steps(a, a) == 144 and a.read() == [3, 100, 5, 5]
y = m.f(a)
theirs = Array.from_dlpack(y)
for first in (1, 2):
    theirs.fill([first, 0, 0, 0])
    assert m.second(y) == 0 and np.asarray(y)[0] == first
    m.bump(theirs)
    assert m.second(y) == 1 and theirs.read() == [first + 1, 1, 1, 1]
box = m.only()
box.t = a
for value in (0, 1):
    a.fill([value] * 4)
    assert m.step() == 4 * value + 4 and type(box.t) is oblea.DeviceArray
""")


def test_memory_is_not_reused_while_the_other_library_may_read_it(with_arrays):
    with_arrays("""
for _ in range(8):
    theirs = Array.from_dlpack(m.f(a))
    values = theirs.read_later()
    theirs.release()
    m.f(m.f(x[[0, 0, 0, 0]]))
    assert values() == [2, 6, 12, 20]
""")


def test_cuda_arrays_that_cannot_be_used_are_refused(with_arrays):
    with_arrays("""
with raises(oblea.RunError, match="ranges of memory overlap"):
    m.put(a.part(1, 3), a.part(0, 3))
assert a.read() == [1, 2, 3, 4] and m.loss(a.part(1, 3), a.part(0, 3)).value == 90
view = m.reversed(a.part(0, 2))
m.bump(a)
assert np.asarray(view).tolist() == [3, 2]
with raises(TypeError, match="target='cuda'"):
    cpu.f(a)
with raises(TypeError, match="on GPU 1"):
    m.f(Array(a.address, 4, device=1))
with raises(TypeError, match="expected Tensor<int64>, got Tensor<float32>"):
    m.count(m.f(a))
""")


def test_what_a_consumer_could_not_take_is_exported_as_a_copy(with_arrays):
    with_arrays("""
backwards = m.reversed(a)
assert Array.from_dlpack(backwards).read() == [4, 3, 2, 1]
with raises(BufferError, match="reversed"):
    backwards.__dlpack__(copy=False)
""")
