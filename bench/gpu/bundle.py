"""Packs the check, with a stripped `oblea` and the Python package, into one archive."""

import argparse
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
TOP = "oblea-gpu-check"
LARGEST = 60 * 2**20
SOURCES = ["bench/**/*.py", "bench/**/*.oblea", "test/gpu/kernels/**/*.oblea"]
SOURCES += ["test/gpu/primitives.oblea", "docs/gpu-backend.md"]


def revision() -> str:
    command = ["git", "describe", "--always", "--dirty"]
    try:
        return subprocess.check_output(command, cwd=ROOT, text=True, stderr=subprocess.DEVNULL)
    except (OSError, subprocess.CalledProcessError):
        return "unknown\n"


def anonymous(member: tarfile.TarInfo) -> tarfile.TarInfo:
    member.uid = member.gid = 0
    member.uname = member.gname = ""
    return member


def pack(binary: Path, archive: Path) -> None:
    """Replaces the archive only once the new one is whole."""
    with tempfile.TemporaryDirectory(dir=archive.parent) as folder:
        scratch = Path(folder)
        subprocess.run(["strip", "-o", scratch / "oblea", binary], check=True)
        (scratch / "REVISION").write_text(revision())
        files = {name: scratch / name for name in ("oblea", "REVISION")}
        files["run"] = ROOT / "bench" / "gpu" / "run"
        build = binary.parents[1]
        for path in (build / "python" / "oblea").glob("*.*"):
            files[f"python/oblea/{path.name}"] = path.resolve()
        for path in (build / "python" / "nanobind_backend").glob("*.*"):
            files[f"python/nanobind_backend/{path.name}"] = path
        if (library := build / "lib" / "liboblea.so.0").exists():
            subprocess.run(["strip", "-o", scratch / library.name, library], check=True)
            files[f"python/{library.name}"] = scratch / library.name
        for pattern in SOURCES:
            files |= {str(path.relative_to(ROOT)): path for path in sorted(ROOT.glob(pattern))}
        packed = scratch / "packed"
        with tarfile.open(packed, "w:gz", compresslevel=3) as tar:
            for name, path in files.items():
                tar.add(path, f"{TOP}/{name}", filter=anonymous)
        if (size := packed.stat().st_size) >= LARGEST:
            sys.exit(f"the bundle would take {size / 2**20:.0f} MiB, over {LARGEST // 2**20}")
        packed.replace(archive)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", type=Path)
    parser.add_argument("archive", type=Path)
    options = parser.parse_args()
    pack(options.binary, options.archive)
    size = options.archive.stat().st_size / 2**20
    print(f"wrote {options.archive} ({size:.0f} MiB)", file=sys.stderr)


if __name__ == "__main__":
    main()
