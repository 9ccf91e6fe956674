"""The cache of compiled code on disk, and `oblea cache`."""

import os
import platform
import re
import resource
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

PROGRAM = """
@Fuse static Tensor<float32> f(Tensor<float32> t) { return t * t + t; }
var x = Tensor.ones<float32>([8, 8]);
System.stdout.println("{} {}", Tensor.matmul(f(x), x).get2(7, 7), Runtime.kernelCompiles());
"""
BLOCK = 4096


class Cache:
    def __init__(self, oblea, folder):
        self.oblea = oblea
        self.program = folder / "main.oblea"
        self.program.write_text(PROGRAM)
        self.root = folder / "not" / "there"
        self.code = self.root / "code"
        self.env = {"OBLEA_CACHE_DIR": str(self.root)}

    def command(self, *arguments, stdin="", **env):
        result = self.oblea(*arguments, stdin=stdin, env=self.env | env)
        assert (result.returncode, result.stderr) == (0, "")
        return result.stdout

    def compiles(self, *flags, **env):
        """Runs the program, checks its result, and gives the number of kernels that it compiled."""
        value, count = self.command("run", *flags, self.program, **env).split()
        assert value == "16"
        return int(count)

    def show(self, *numbers, **env):
        """Compiles one small module for each number."""
        lines = "".join(f"{number}\n" for number in numbers)
        assert self.command("repl", stdin=lines, **env) == lines.replace("\n", " : int32\n")

    def entries(self):
        return sorted(self.code.glob("[0-9a-f]" * 64))

    def inodes(self):
        return {path.name: path.stat().st_ino for path in self.entries()}

    def size(self):
        return sum(-(-path.stat().st_size // BLOCK) * BLOCK for path in self.entries())

    def info(self, **env):
        return dict(re.findall(r"(\w+): +(.*)", self.command("cache", "info", **env)))


@pytest.fixture
def cache(oblea, tmp_path):
    return Cache(oblea, tmp_path)


def test_second_run_compiles_nothing(cache):
    assert cache.compiles() >= 2
    before = cache.inodes()
    assert cache.compiles("--threads=1") == 0
    assert cache.inodes() == before
    assert cache.code.stat().st_mode & 0o077 == 0


def test_only_a_kernel_that_runs_often_leaves_optimized_code_behind(cache):
    later = "--tuning=later", "--threads=2"
    assert cache.compiles(*later) >= 2
    assert cache.compiles(*later) == 0
    drafts = len(cache.entries())
    often = PROGRAM + "for (int32 i = 0; i < 99; i++) Tensor.matmul(f(x), x);"
    cache.program.write_text(often)
    assert cache.compiles(*later) == 0
    assert len(cache.entries()) > drafts + 1
    # What is left to optimize is the kernel of `ones`.
    assert cache.compiles("--tuning=first") == 1


def test_host_code_is_found_by_all_that_it_means(cache):
    """Each pair differs in one constant, property, operand or branch target."""
    cases = {
        "a - b": "1",
        "b - a": "-1",
        "a < b": "false",
        "a > b": "true",
        "a > b ? 5 : 6": "5",
        "a > b ? 6 : 5": "6",
        "1 / (a * 0.0)": "inf",
        "1 / (a * -0.0)": "-inf",
        "a * 1.0000000000000002 > a": "true",
        "a * 1.0 > a": "false",
        '"one"': "one",
        '"two"': "two",
    }
    for _ in ("cold", "warm"):
        before = cache.inodes()
        for expression, value in cases.items():
            cache.program.write_text(
                f"void f(float64 a, float64 b) {{ System.stdout.println({expression}); }} f(3, 2);"
            )
            assert cache.command("run", cache.program) == value + "\n", expression
    assert cache.inodes() == before != {}


@pytest.mark.skipif(platform.machine() != "x86_64", reason="names an x86 processor")
def test_processors_and_verification_keep_apart(cache):
    cold = cache.compiles("--cpu=x86-64")
    assert cache.compiles("--cpu=x86-64-v2") == cold
    assert cache.compiles("--cpu=x86-64", OBLEA_VERIFY="0") == cold
    assert cache.compiles("--cpu=x86-64") == 0


def test_another_build_shares_nothing(cache, oblea_path, tmp_path):
    cold = cache.compiles()
    build = bytes.fromhex(cache.info()["build"])
    other = tmp_path / "oblea"
    other.write_bytes(oblea_path.read_bytes().replace(build, build[::-1], 1))
    other.chmod(0o700)
    output = subprocess.check_output([other, "run", cache.program], env=os.environ | cache.env)
    other.unlink()
    assert output.split() == [b"16", b"%d" % cold]
    assert cache.compiles() == 0


def test_ptx_is_cached_by_architecture(cache):
    def ptx(architecture):
        flags = "--emit=ptx", f"--gpu-arch={architecture}", "--entry=f", "--shapes=4"
        return cache.command("check", "--target=cuda", *flags, cache.program)

    first = ptx("sm_80")
    before = cache.inodes()
    assert ptx("sm_80") == first
    assert cache.inodes() == before
    assert any(b".target sm_80" in path.read_bytes() for path in cache.entries())
    assert ".target sm_90" in ptx("sm_90")


@pytest.mark.parametrize(("stage", "target"), [("llvm", "cpu"), ("asm", "cpu"), ("llvm", "cuda")])
def test_stages_are_dumped_from_a_warm_cache(cache, stage, target):
    flags = f"--emit={stage}", f"--target={target}", "--entry=f", "--shapes=4"
    cold = cache.command("check", *flags, cache.program)
    assert cold and cache.entries()
    assert cache.command("check", *flags, cache.program) == cold


def flip_a_bit(path, whole, other):
    middle = len(whole) // 2
    path.write_bytes(whole[:middle] + bytes([whole[middle] ^ 1]) + whole[middle + 1 :])


DAMAGE = {
    "flipped": flip_a_bit,
    "truncated": lambda path, whole, other: path.write_bytes(whole[:-1]),
    "empty": lambda path, whole, other: path.write_bytes(b""),
    "huge": lambda path, whole, other: os.truncate(path, 1 << 36),
    "foreign": lambda path, whole, other: path.write_bytes(other),
    "pipe": lambda path, whole, other: (path.unlink(), os.mkfifo(path)),
    "writable by others": lambda path, whole, other: path.chmod(0o666),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_damaged_entries_are_replaced(cache, damage):
    cold = cache.compiles()
    contents = [path.read_bytes() for path in cache.entries()]
    for index, path in enumerate(cache.entries()):
        DAMAGE[damage](path, contents[index], contents[index - 1])
    assert cache.compiles() == cold
    assert cache.compiles() == 0
    assert [path.read_bytes() for path in cache.entries()] == contents


def test_folder_that_others_can_write_to_is_not_used(cache):
    cold = cache.compiles()
    before = cache.inodes()
    cache.code.chmod(0o770)
    assert cache.compiles() == cold
    assert cache.inodes() == before
    assert "other users can write" in cache.info()["state"]


def test_no_place_for_a_cache_is_no_error(cache):
    blocked = {"OBLEA_CACHE_DIR": str(cache.program / "below a file")}
    assert cache.compiles(**blocked) > 0
    assert cache.info(**blocked)["state"].startswith("off: cannot open")
    nowhere = {"OBLEA_CACHE_DIR": "", "XDG_CACHE_HOME": "", "HOME": ""}
    assert cache.compiles(**nowhere) > 0
    assert "no cache" in cache.command("cache", "clear", **nowhere)


def test_no_room_leaves_no_partial_entry(cache, oblea_path):
    output = subprocess.check_output(
        [oblea_path, "run", cache.program],
        env=os.environ | cache.env,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100)),
    )
    assert output.split()[0] == b"16"
    assert list(cache.code.glob("*")) == []


def test_size_zero_turns_it_off(cache):
    cold = cache.compiles(OBLEA_CACHE_SIZE="0")
    assert not cache.root.exists()
    cache.compiles()
    assert cache.compiles(OBLEA_CACHE_SIZE="0") == cold


def test_least_recently_used_go(cache):
    cache.show(0)
    (oldest,) = cache.entries()
    cache.show(*range(1, 8))
    for path in cache.entries():
        os.utime(path, (1, 1) if path == oldest else (2, 2))
    stale, fresh, notes = (cache.code / f"{'a' * 64}{end}" for end in (".part-1", ".part-2", ".x"))
    for path in stale, fresh, notes:
        path.touch()
        os.utime(path, (time.time() - (0 if path == fresh else 3600),) * 2)

    # Uses the oldest again, and adds a ninth block where eight fit.
    cache.show(0, 8, OBLEA_CACHE_SIZE="32K")
    assert cache.size() == 24 << 10
    assert [path.exists() for path in (oldest, stale, fresh, notes)] == [True, False, True, True]


def test_concurrent_writers(cache):
    with ThreadPoolExecutor(4) as pool:
        assert max(pool.map(lambda _: cache.compiles(), range(4))) > 0
        assert cache.compiles() == 0
        list(pool.map(lambda n: cache.show(*range(n, n + 30), OBLEA_CACHE_SIZE="64K"), range(4)))
    cache.show(*range(100, 120), OBLEA_CACHE_SIZE="64K")
    assert cache.size() <= 64 << 10
    assert not list(cache.code.glob("*.part-*"))


def test_info_and_clear(cache):
    assert cache.info()["code"] == "0 entries, 0 bytes"
    assert cache.command("cache", "clear") == "removed code: 0 entries, 0 bytes\n"
    assert not cache.root.exists()

    cold = cache.compiles()
    download = cache.root / "downloads" / ("b" * 64)
    others = [cache.root / "tidy" / ("c" * 64), cache.code / "notes", download.with_name("notes")]
    for path in download, *others:
        path.parent.mkdir(exist_ok=True)
        path.write_text("text")
    summary = f"{len(cache.entries())} entries, {cache.size() / 1024:.1f} KiB"
    info = cache.info()
    assert (info["folder"], info["state"], info["code"]) == (str(cache.root), "on", summary)
    assert (info["limit"], info["downloads"]) == ("128.0 MiB", "1 entry, 4.0 KiB")

    assert cache.command("cache", "clear") == f"removed code: {summary}\n"
    assert download.exists()
    assert cache.compiles() == cold
    cache.command("cache", "clear", "--downloads")
    assert {path for path in cache.root.rglob("*") if path.is_file()} == set(others)


def test_sizes(cache, oblea):
    sizes = {"2048": "2.0 KiB", "500m": "500.0 MiB", " 3 GiB": "3.0 GiB", "1TB": "1.0 TiB"}
    for text, limit in sizes.items():
        assert cache.info(OBLEA_CACHE_SIZE=text)["limit"] == limit
    for text in "big", "-1", "1.5G", "1X", "99999999999T":
        result = oblea("cache", "info", env={"OBLEA_CACHE_SIZE": text})
        assert result.returncode == 2
        assert f"OBLEA_CACHE_SIZE: '{text}'" in result.stderr


def test_cache_needs_a_command(oblea):
    result = oblea("cache")
    assert result.returncode == 2
    assert "oblea cache --help" in result.stderr
