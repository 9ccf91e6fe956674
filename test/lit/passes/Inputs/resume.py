"""resume.py SOURCE FUNCTION SHAPES [gpu]

Takes each dump that the engine makes of a call, and has `oblea-opt --oblea-pipeline` finish it.
Prints the dump's heading, and whether that gives the engine's own plan and kernels.
"""

import difflib
import subprocess
import sys

source, function, shapes, *on_gpu = sys.argv[1:]


def run(*command, text=None):
    return subprocess.run(command, input=text, stdout=subprocess.PIPE, text=True, check=True).stdout


def emit(stage):
    call = ["--entry", function, f"--shapes={shapes}", *(["--target=cuda"] if on_gpu else [])]
    return run("oblea", "check", source, *call, f"--emit={stage}")


kernels = emit("kernels")
engine = run("oblea-opt", text=emit("plan") + kernels)
print("kernels:", kernels.count("llvm.func @kernel.") + kernels.count("nvvm.kernel"))

dumps = ["// Host code\n" + emit("mlir")]
for stage in ("dag", "fused", "plan"):
    dumps += emit(stage).split("// -----\n")
for dump in dumps:
    resumed = run("oblea-opt", "--oblea-pipeline" + ("=gpu" if on_gpu else ""), text=dump)
    print(dump.splitlines()[0].removeprefix("// "), "same" if resumed == engine else "DIFFERS")
    sys.stdout.writelines(difflib.unified_diff(engine.splitlines(True), resumed.splitlines(True)))
