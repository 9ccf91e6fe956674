"""`oblea export`: its objects link with a C compiler, and give the bits of the JIT."""

import os
import platform
import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import load_file

ROOT = Path(__file__).resolve().parents[2]
STRICT = ["-Wall", "-Wextra", "-Wpedantic", "-Werror"]
PROGRAM = """
import oblea.data.*;
import oblea.nn.*;

class Table { static Tensor<float32> weights = Random.normal<float32>([5, 5], 1); }

static float32 energy(Tensor<float32> start, int32 steps, float32 rate) {
    var u = start.copy();
    for (int32 i = 0; i < steps; i++) u = (u @ Table.weights * rate).tanh() + u.roll(1, 0);
    while (u.abs().sum() > 3) u = u * 0.5f;
    return (u * u).sum();
}
static GradResult<float32, Tensor<float32>> slope(Tensor<float32> x, int32 steps, float32 rate) {
    return Grad(energy)(x, steps, rate);
}
static Tensor<float32> mixed(Tensor<float32> x) {
    var solved = Linalg.solve(x.transpose() @ x + Tensor.eye<float32>(5), x.transpose()).sort();
    var filters = Tensor.ones<float32>([8, 1, 3, 3]);
    var picture = solved.reshape([1, 1, 5, 40]).conv2d(filters, padding: 1);
    var rounded = picture.cast<float16>().cast<bfloat16>().cast<float32>().sum(axis: 1);
    return (rounded + Fft.rfft(x).re.sum())[0, :, :].transpose();
}
class Other { static float32 shift = 7; }
static float32 either(Tensor<float32> x, boolean flag) { return flag ? x.max() : Other.shift; }
static void bump(Tensor<float32> x, Tensor<int64> at) { x[at[0], :] += 1; }
static Tensor<float32> cut(Tensor<float32> x, int32 rows) { return x.reshape([rows, -1]) * 2; }
static float32 learn(Linear model, Tensor<float32> x) {
    var (loss, by) = Grad((Linear m) -> m.forward(x).square().mean())(model);
    model.weight.assign(model.weight - 0.1f * by.weight);
    return loss;
}
static Tensor<float32> apply(Dropout model, Tensor<float32> x) { return model.forward(x); }
static float32 at(Tensor<float32> x, int64 i) { return x[i]; }
class Keeper { Tensor<float32> last = Tensor.zeros([2]); }
static void keep(Keeper keeper, Tensor<float32> x) { keeper.last = x; }
static String name(Tensor<float32> x) { return "a"; }
static void talk(Tensor<float32> x) { System.stdout.println(x); }

static Tensor<float32> input() { return Tensor.arange<float32>(200).reshape([40, 5]) % 7 / 8; }
var (value, grads) = slope(input(), 30, 0.25f);
Data.saveNpy("slope.npy", Tensor.concat([Tensor.of([value]), grads.flatten()]));
Data.saveNpy("mixed.npy", mixed(input()).copy());
var model = heap Linear(5, 3, 7);
Checkpoint.save("before.safetensors", model);
Checkpoint.save("other.safetensors", heap Linear(4, 3, 7));
learn(model, input());
var resting = heap Dropout(0.5f, 1);
Modes.evaluate(resting);
Checkpoint.save("resting.safetensors", resting);
Checkpoint.save("after.safetensors", model);
"""
MAIN = """
#include <stdio.h>
#include <string.h>
#include "f.h"
#include "f.h"
#define EXPECT(call, status) if ((call) != OBLEA_EXPORT_##status) \\
  return fprintf(stderr, "line %d: %s\\n", __LINE__, oblea_export_message()), 1
float x[200], out[201];
int main(void) {
  oblea_export_model *model = NULL;
  oblea_export_shape shape = {2, {40, 5}};
  for (int i = 0; i < 200; i++) x[i] = (float)(i % 7) / 8;
  (void)shape;
  BODY
  oblea_export_close(model);
  return fwrite(out, sizeof out, 1, stdout) != 1;
}
"""


@pytest.fixture(scope="module")
def folder(oblea, tmp_path_factory):
    path = tmp_path_factory.mktemp("export")
    (path / "main.oblea").write_text(PROGRAM)
    assert oblea("run", "main.oblea", cwd=path).stderr == ""
    return path


@pytest.fixture(scope="module")
def runtime(oblea):
    return oblea("export", "--print-runtime").stdout.strip()


@pytest.fixture
def run_exported(oblea, folder, runtime):
    def run(entry, shapes, body, *flags, compiler=("clang-22", "-std=c99"), env=None):
        arguments = ["main.oblea", "--entry", entry, f"--shapes={shapes}", "-o", "f", *flags]
        assert oblea("export", *arguments, cwd=folder).stderr == ""
        (folder / "main.c").write_text(MAIN.replace("BODY", body))
        command = [*compiler, *STRICT, "main.c", "-xnone", "f.o", runtime, "-lm", "-o", "main"]
        subprocess.run(command, cwd=folder, check=True)
        settings = os.environ | (env or {})
        process = subprocess.run(["./main"], cwd=folder, capture_output=True, env=settings)
        assert (process.returncode, process.stderr) == (0, b"")
        return np.frombuffer(process.stdout, np.float32)

    return run


def test_a_gradient_through_loops_has_the_bits_of_the_jit(run_exported, folder):
    body = """EXPECT(f_open(&model), OK);
    for (int steps = 0; steps < 12; steps++)
      EXPECT(f_call(model, x, shape, steps, 1, NULL, NULL, shape), OK);
    EXPECT(f_call(model, x, shape, 30, 0.25f, out, out + 1, f_result_grads_shape()), OK);"""
    assert run_exported("slope", "40x5", body).tobytes() == np.load(folder / "slope.npy").tobytes()


def test_routines_and_halves_work_from_cpp_too(run_exported, folder):
    body = "EXPECT(f_open(&model), OK); EXPECT(f_call(model, x, shape, out, shape), OK);"
    found = run_exported("mixed", "40x5", body, compiler=("clang++-22", "-xc++"))
    assert found[:200].tobytes() == np.load(folder / "mixed.npy").tobytes()


def test_what_is_passed_wrongly_gives_a_code_and_changes_nothing(run_exported):
    body = """oblea_export_shape one = {1, {1}}, other = {2, {5, 40}}, wild = {99, {0}};
    int64_t at = 0, outside = 40;
    EXPECT(f_call(NULL, out, shape, &at, one), BAD_ARGUMENT);
    EXPECT(f_open(&model), OK);
    EXPECT(f_call(model, out, other, &at, one), WRONG_SHAPE);
    EXPECT(f_call(model, out, wild, &at, one), WRONG_SHAPE);
    EXPECT(f_call(model, NULL, shape, &at, one), BAD_ARGUMENT);
    EXPECT(f_call(model, (float *)&at, shape, &at, one), BAD_ARGUMENT);
    EXPECT(f_call(model, out, shape, &outside, one), RUN_ERROR);
    EXPECT(f_call(model, out, shape, &at, one), OK);"""
    assert run_exported("bump", "40x5,1", body).tolist() == [1] * 5 + [0] * 196


def test_a_number_that_decides_a_shape_must_be_the_exported_one(run_exported):
    body = """EXPECT(f_open(&model), OK);
    for (int rows = 11; rows < 2000; rows++)
      EXPECT(f_call(model, x, shape, rows, out, f_result_shape()), WRONG_SHAPE);
    if (strncmp(oblea_export_message(), "'rows' is not", 13)) return 1;
    EXPECT(f_call(model, x, shape, 10, out, f_result_shape()), OK);"""
    assert run_exported("cut", "40x5", body, "--with", "rows=2 * 5")[1] == 0.25


def test_each_side_of_a_branch_on_a_boolean_is_exported(run_exported):
    body = """EXPECT(f_open(&model), OK);
    EXPECT(f_call(model, x, shape, true, out), OK);
    EXPECT(f_call(model, x, shape, false, out + 1), OK);"""
    assert run_exported("either", "40x5", body)[:2].tolist() == [0.75, 7]


def test_a_model_loads_learns_and_saves(run_exported, folder):
    body = """EXPECT(f_open(NULL, NULL, &model), BAD_ARGUMENT);
    EXPECT(f_open("missing", NULL, &model), BAD_CHECKPOINT);
    EXPECT(f_open("other.safetensors", NULL, &model), BAD_CHECKPOINT);
    EXPECT(f_open("before.safetensors", NULL, &model), OK);
    EXPECT(f_call(model, x, shape, out), OK);
    EXPECT(oblea_export_save(model, "saved.safetensors"), OK);"""
    run_exported("learn", "40x5", body, "--with", "model=heap Linear(5, 3, 0)")
    saved, wanted = (load_file(folder / f"{name}.safetensors") for name in ("saved", "after"))
    np.testing.assert_equal(saved, wanted)


def test_the_checkpoint_says_whether_the_model_is_training(run_exported):
    body = """EXPECT(f_open("resting.safetensors", NULL, &model), OK);
    EXPECT(f_call(model, x, shape, out, shape), OK);"""
    found = run_exported("apply", "40x5", body, "--with", "model=heap Dropout(0.5f, 1)")
    assert (found[:200] == np.arange(200) % 7 / 8).all()


@pytest.mark.skipif(platform.machine() != "x86_64", reason="other processors need no check")
def test_a_processor_without_the_instructions_gives_a_code(run_exported):
    older = {"GLIBC_TUNABLES": "glibc.cpu.hwcaps=-AVX2"}
    run_exported(
        "cut", "40x5", "EXPECT(f_open(&model), WRONG_PROCESSOR);", "--cpu=haswell", env=older
    )
    run_exported("cut", "40x5", "EXPECT(f_open(&model), OK);", "--cpu=x86-64", env=older)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--entry cut", "one shape for each tensor parameter"),
        ("--entry at --shapes=4", "planned for i=8; --with gives other values"),
        ("--entry nothing", "there is no static function 'nothing'"),
        ("--entry learn --shapes=2x5", "parameter 'model' needs a value"),
        ("--entry learn --shapes=2x5 --with model=nowhere", "in --with, 'nowhere': unknown name"),
        ("--entry cut --shapes=8 --with x=1", "'x' is a tensor, or no parameter"),
        ("--entry name --shapes=2", "'result' cannot be exported: it is a String"),
        ("--entry talk --shapes=2", "cannot be part of a transformed function"),
        ("--entry keep --shapes=2 --with keeper=heap\tKeeper()", "this function keeps 'x'"),
    ],
)
def test_a_refusal_is_located_and_writes_nothing(oblea, folder, arguments, message):
    process = oblea("export", "main.oblea", *arguments.split(" "), "-o", "refused", cwd=folder)
    assert process.returncode != 0
    assert re.match(rf"main\.oblea:\d+:\d+: error.*{re.escape(message)}", process.stderr)
    assert not list(folder.glob("refused*"))


def shell(commands, oblea_path, folder, **variables):
    env = os.environ | variables | {"PATH": f"{oblea_path.parent}:{os.environ['PATH']}"}
    script = f'cc() {{ clang-22 "$@"; }}\n{commands}'
    return subprocess.check_output(["bash", "-ec", script], cwd=folder, env=env, text=True)


def test_the_example_is_small_and_classifies(oblea_path, tmp_path):
    """With the commands of its README, on pictures in which the digit is a bright row."""
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    labels = (np.arange(600) + 7) % 10
    images = (np.arange(28)[:, None] == labels[:, None, None]) * np.full(28, 255)
    for part in ("train", "t10k"):
        for name, array in (("images-idx3", images), ("labels-idx1", labels)):
            header = bytes([0, 0, 8, array.ndim]) + np.array(array.shape, ">i4").tobytes()
            (tmp_path / f"{part}-{name}-ubyte").write_bytes(
                header + array.astype(np.uint8).tobytes()
            )
    subprocess.run(["gzip", *tmp_path.glob("*-ubyte")], check=True)
    example = tmp_path / "examples" / "export"
    commands = (example / "README.md").read_text().split("```")[1].removeprefix("sh")
    printed = shell(commands, oblea_path, example, MNIST=str(tmp_path))
    assert printed.splitlines()[-1].startswith("7 (")
    assert (example / "classify").stat().st_size < 2_000_000
    assert (example / "digit.o").stat().st_size < 100_000
    assert "libstdc++" not in subprocess.check_output(["ldd", example / "classify"], text=True)


def test_the_program_of_the_docs(oblea_path, tmp_path):
    page = (ROOT / "docs" / "export.md").read_text()
    source, commands, program = re.findall(r"```\w+\n(.*?)```", page, re.DOTALL)
    (tmp_path / "slope.oblea").write_text(source)
    (tmp_path / "main.c").write_text(program)
    assert shell(f"{commands}./a.out", oblea_path, tmp_path) == "5.075 0.393\n"
