"""runtime/cuda/Driver.h against cuda.h. A C++ compiler does the comparing."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
TOOLKIT = Path(os.environ.get("CUDA_HOME", "/usr/local/cuda"))
FOLDERS = [TOOLKIT / "include", Path("/usr/include")]
HEADERS = next((folder for folder in FOLDERS if (folder / "cuda.h").exists()), None)
DECLARATIONS = (ROOT / "runtime/cuda/Driver.h").read_text()
SYMBOLS = re.findall(
    r"^OBLEA_CUDA\(\w+, (\w+)", (ROOT / "runtime/cuda/Driver.def").read_text(), re.M
)
# The driver that the documentation asks for.
OLDEST_DRIVER = 12000

pytestmark = pytest.mark.skipif(not HEADERS, reason="cuda.h is not installed")

TYPES = {
    "Result": "CUresult",
    "Attribute": "CUdevice_attribute",
    "FunctionAttribute": "CUfunction_attribute",
    "JitOption": "CUjit_option",
    "ContextHandle": "CUcontext",
    "ModuleHandle": "CUmodule",
    "FunctionHandle": "CUfunction",
    "StreamHandle": "CUstream",
    "EventHandle": "CUevent",
    "GraphHandle": "CUgraph",
    "NodeHandle": "CUgraphNode",
    "ExecutableHandle": "CUgraphExec",
    "KernelNode": "CUDA_KERNEL_NODE_PARAMS_v2",
}
VALUES = {
    "Result::Success": "CUDA_SUCCESS",
    "Result::OutOfMemory": "CUDA_ERROR_OUT_OF_MEMORY",
    "Result::NotInitialized": "CUDA_ERROR_NOT_INITIALIZED",
    "Result::StubLibrary": "CUDA_ERROR_STUB_LIBRARY",
    "Result::NoDevice": "CUDA_ERROR_NO_DEVICE",
    "Result::UnsupportedPtxVersion": "CUDA_ERROR_UNSUPPORTED_PTX_VERSION",
    "Result::IllegalAddress": "CUDA_ERROR_ILLEGAL_ADDRESS",
    "Result::LaunchTimeout": "CUDA_ERROR_LAUNCH_TIMEOUT",
    "Result::HardwareStackError": "CUDA_ERROR_HARDWARE_STACK_ERROR",
    "Result::LaunchFailed": "CUDA_ERROR_LAUNCH_FAILED",
    "Attribute::CapabilityMajor": "CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR",
    "Attribute::CapabilityMinor": "CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR",
    "FunctionAttribute::MostDynamicSharedBytes": "CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES",
    "JitOption::ErrorLog": "CU_JIT_ERROR_LOG_BUFFER",
    "JitOption::ErrorLogBytes": "CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES",
    "streamNonBlocking": "CU_STREAM_NON_BLOCKING",
    "eventDisableTiming": "CU_EVENT_DISABLE_TIMING",
}
FIELDS = {
    "function": "func",
    **{f"{ours}{axis}": f"{ours}Dim{axis}" for ours in ("grid", "block") for axis in "XYZ"},
    "sharedBytes": "sharedMemBytes",
    "parameters": "kernelParams",
    "extra": "extra",
    "kernel": "kern",
    "context": "ctx",
}

# `Theirs<T>::type` is our T with cuda.h's types put in.
PRELUDE = """
#include "runtime/cuda/Driver.h"
#include <cudaTypedefs.h>
#include <type_traits>
using namespace oblea::rt::cuda;
template <typename T> struct Theirs { using type = T; };
template <typename T> using Translated = typename Theirs<T>::type;
template <typename T> struct Theirs<T *> { using type = Translated<T> *; };
template <typename T> struct Theirs<const T> { using type = const Translated<T>; };
template <typename R, typename... P> struct Theirs<R(P...)> {
  using type = Translated<R>(Translated<P>...);
};
""" + "".join(
    f"template <> struct Theirs<{ours}> {{ using type = {theirs}; }};\n"
    f"static_assert(sizeof({ours}) == sizeof({theirs}) && alignof({ours}) == alignof({theirs}));\n"
    for ours, theirs in TYPES.items()
)


def compile_with_header(lines, *flags):
    compiler = next(filter(shutil.which, ["clang++-22", "clang++", "c++"]))
    command = [compiler, "-std=c++20", f"-I{ROOT}", f"-I{HEADERS}", *flags, "-xc++", "-"]
    process = subprocess.run(command, input="\n".join(lines), capture_output=True, text=True)
    assert process.returncode == 0, process.stderr
    return process.stdout


def assert_all(conditions):
    lines = [PRELUDE, *(f"static_assert({condition});" for condition in conditions)]
    compile_with_header(lines, "-fsyntax-only")


def test_constants():
    declared = re.findall(r"^constexpr unsigned (\w+)", DECLARATIONS, re.M)
    for name, body in re.findall(r"enum class (\w+) : \w+ \{(.*?)\}", DECLARATIONS, re.S):
        declared += [f"{name}::{value}" for value in re.findall(r"(\w+) =", body)]
    assert sorted(declared) == sorted(VALUES)
    assert_all(f"long({ours}) == long({theirs})" for ours, theirs in VALUES.items())


def test_the_layout_of_a_kernel_node():
    node = TYPES["KernelNode"]
    assert_all(
        f"offsetof(KernelNode, {ours}) == offsetof({node}, {theirs}) && "
        f"sizeof(KernelNode::{ours}) == sizeof({node}::{theirs})"
        for ours, theirs in FIELDS.items()
    )


def unversioned(symbol):
    return re.sub(r"_v\d+$", "", symbol)


def versions_of(symbol):
    """The releases that gave this function a new symbol."""
    text = (HEADERS / "cudaTypedefs.h").read_text()
    return [int(version) for version in re.findall(rf"\*PFN_{unversioned(symbol)}_v(\d+)\)", text)]


def test_signatures_are_those_of_the_oldest_driver():
    lines = [PRELUDE]
    for symbol in SYMBOLS:
        version = max(version for version in versions_of(symbol) if version <= OLDEST_DRIVER)
        lines.append(f"using Wanted_{symbol} = PFN_{unversioned(symbol)}_v{version};")
    lines += [
        "#define OBLEA_CUDA(member, symbol, parameters) "
        "static_assert(std::is_same_v<Translated<Result parameters> *, Wanted_##symbol>);",
        '#include "runtime/cuda/Driver.def"',
    ]
    compile_with_header(lines, "-fsyntax-only")


def test_symbols_are_those_that_the_header_selects():
    lines = ["#include <cuda.h>", "SELECTED", *map(unversioned, SYMBOLS)]
    selected = compile_with_header(lines, "-E", "-P").split("SELECTED")[-1].split()
    for ours, theirs in zip(SYMBOLS, selected, strict=True):
        # Drivers keep old symbols, so one that was superseded after the oldest driver stays.
        later = sum(version > OLDEST_DRIVER for version in versions_of(ours))
        number = int(theirs.removeprefix(unversioned(ours)).removeprefix("_v") or 1) - later
        assert ours == unversioned(ours) + (f"_v{number}" if number > 1 else "")
