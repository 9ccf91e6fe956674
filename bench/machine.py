"""What a run was measured on."""

import platform
import re
from collections.abc import Iterable
from importlib.metadata import version
from pathlib import Path

Setup = dict[str, str]

# By their flags in /proc/cpuinfo, the widest first.
VECTORS = {"avx512f": "AVX-512", "avx2": "AVX2", "avx": "AVX", "sse2": "SSE2", "asimd": "NEON"}


def describe_processor(cpuinfo: str) -> Setup:
    """A virtual machine's model name often omits the generation, which the family gives away."""
    fields = dict(re.findall(r"^(.+?)[ \t]*: (.*)$", cpuinfo, re.MULTILINE))
    setup = {"processor": fields.get("model name", platform.machine())}
    if "cpu family" in fields and "model" in fields:
        setup["processor"] += f" (family {fields['cpu family']}, model {fields['model']})"
    flags = fields.get("flags", fields.get("Features", "")).split()
    setup["vectors"] = next((name for flag, name in VECTORS.items() if flag in flags), "unknown")
    return setup


def describe_setup(threads: int, packages: Iterable[str]) -> Setup:
    setup = describe_processor(Path("/proc/cpuinfo").read_text()) | {"threads": str(threads)}
    return setup | {name: version(name) for name in packages}


def setup_line(setup: Setup) -> str:
    return ", ".join(f"{name} {value}" for name, value in setup.items())
