"""`oblea run` and `oblea check`: flags, exit codes, output that fails, and signals."""

import json
import os
import platform
import re
import resource
import signal
import subprocess

import pexpect
import pytest

HELLO = 'System.stdout.println("hello");'
ENDLESS = 'System.stdout.println("started"); System.stdout.flush(); while (true) {}'
CHAIN = """
@Fuse static Tensor<float32> f(Tensor<float32> a, Tensor<float32> b) { return (a + b).exp(); }
System.stdout.println(f(Tensor.of([0.0f, 1.0f]), Tensor.of([0.0f, -1.0f])));
"""
LAUNCHES = """
var f = Jit((Tensor<float32> t) -> (t + 1).exp() * t);
var t = Tensor.ones<float32>([100]);
int64 before = Runtime.kernelLaunches();
f(t);
System.stdout.println(Runtime.kernelLaunches() - before);
"""


@pytest.fixture
def source(tmp_path):
    def write(text, name="main.oblea"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, encoding="utf-8")
        return path

    return write


def outcome(process):
    return process.returncode, process.stdout, process.stderr


def test_version(oblea):
    assert re.fullmatch(r"oblea \d+\.\d+\.\d+\n", oblea("--version").stdout)


@pytest.mark.parametrize(
    ("command", "word"), [([], "check"), (["run"], "--entry"), (["check"], "--shapes")]
)
def test_help(oblea, command, word):
    result = oblea(*command, "--help")
    assert result.returncode == 0
    assert word in result.stdout


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("run", "FILE is required"),
        ("main.oblea", "oblea run FILE"),
        ("run main.oblea extra", "[-- ARGS]"),
        ("run --nonsense main.oblea", "--nonsense"),
        ("run --emit=wat main.oblea", "dag"),
        ("run --fusion=maybe main.oblea", "off"),
        ("run --no-fuse=all main.oblea", "epilogue"),
        ("run --threads=0 main.oblea", "from 1 to 256"),
        ("run --threads=2x main.oblea", "from 1 to 256"),
        ("run --threads=99999999999 main.oblea", "from 1 to 256"),
        ("run --cpu=abacus main.oblea", "abacus"),
        ("run -I nowhere main.oblea", "nowhere"),
        ("check --emit=dag main.oblea", "--entry"),
        ("check --shapes=2 main.oblea", "--entry"),
        ("check --entry f --shapes=2xx3 main.oblea", "not a shape"),
        ("check --entry f --shapes=2x-3 main.oblea", "not a shape"),
        ("check --entry f --shapes=1x1x1x1x1x1x1x1x1 main.oblea", "more than 8 axes"),
        ("check --entry f --shapes=9999999999x9999999999 main.oblea", "too many elements"),
        ("check --entry f main.oblea main.oblea", "one file"),
        ("check --json --emit=mlir main.oblea", "--json"),
        ("check main.oblea -- 1", "runs nothing"),
    ],
)
def test_usage_errors(oblea, source, line, message):
    result = oblea(*line.split(), cwd=source(HELLO).parent)
    assert (result.returncode, result.stdout) == (2, "")
    assert result.stderr.startswith("oblea: error: ")
    assert message in result.stderr


def test_arguments_reach_the_program(oblea, source):
    path = source('for (String a : System.args()) System.stdout.println("<" + a + ">");')
    result = oblea("run", path, "--", "--help", "two words", "--", "", "é")
    assert outcome(result) == (0, "<--help>\n<two words>\n<-->\n<>\n<é>\n", "")


@pytest.mark.parametrize(
    ("text", "status"),
    [
        (HELLO + "System.exit(7);" + HELLO, 7),
        (HELLO + "System.exit(0);" + HELLO, 0),
        ("static int32 main() {" + HELLO + "return 3; }", 3),
    ],
)
def test_the_program_chooses_its_status(run_source, text, status):
    assert outcome(run_source(text)) == (status, "hello\n", "")


def test_run_time_error_follows_the_output(oblea_path, source):
    command = [oblea_path, "run", source(HELLO + "\nassert false;")]
    result = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    assert result.returncode == 1
    assert re.match(r"hello\n\S+main.oblea:2:1: error\[CAJETA_ERROR_ASSERT\]", result.stdout)


def test_transform_error_in_a_plan_is_a_run_time_error(run_source):
    result = run_source(
        "@Jit static float32 call((float32) -> float32 f) { return f(1); }\n"
        + HELLO
        + "call((float32 x) -> { System.stdout.println(x); return x; });"
    )
    assert (result.returncode, result.stdout) == (1, "hello\n")
    assert "TRANSFORM_UNSUPPORTED_BODY" in result.stderr


def test_entry(run_source):
    text = "package p; class T { static int32 run() { return 42; } }" + HELLO
    assert outcome(run_source(text, "--entry", "T.run")) == (0, "42\n", "")
    assert outcome(run_source(text, "--entry=p.T.run")) == (0, "42\n", "")
    missing = run_source(text, "--entry", "T.walk")
    assert (missing.returncode, missing.stdout) == (2, "")
    assert "'T.walk'" in missing.stderr


def test_import_folders(oblea, source, tmp_path):
    source("package a; class A { static int32 n = 1; }", "one/a/A.oblea")
    source("package b; class B { static int32 n = 2; }", "two/b/B.oblea")
    path = source("import a.A; import b.B; System.stdout.println(A.n + B.n);")
    assert oblea("run", "-I", "one", path, cwd=tmp_path).returncode == 2
    assert outcome(oblea("run", "-I", "one", "-Itwo", path, cwd=tmp_path)) == (0, "3\n", "")


def test_time(run_source):
    result = run_source(HELLO, "--time")
    assert result.stdout == "hello\n"
    phases = r"checking \S+, host code \S+, planning \S+, kernel code \S+, running \S+"
    assert re.fullmatch(rf"time: \d+\.\d\d ms \({phases}\)\n", result.stderr)


@pytest.mark.parametrize(
    ("flags", "fused"),
    [
        ("", True),
        ("--fusion=on", True),
        ("--no-fuse=row", True),
        ("--fusion=off", False),
        ("--no-fuse=elementwise --no-fuse=row", False),
    ],
)
def test_fusion_flags(run_source, flags, fused):
    assert (int(run_source(LAUNCHES, *flags.split()).stdout) == 1) == fused


STAGES = [
    ("mlir", "oblea.transform"),
    ("dag", "oblea.map exp"),
    ("fused", "oblea.kernel"),
    ("llvm", "define "),
    ("asm", ".globl"),
]


@pytest.mark.parametrize(("stage", "text"), STAGES)
def test_emit_while_running(run_source, stage, text):
    result = run_source(CHAIN, f"--emit={stage}")
    assert text in result.stdout
    assert result.stdout.endswith("\n[1, 1]\n")


@pytest.mark.parametrize(("stage", "text"), STAGES)
def test_emit_without_running(oblea, source, stage, text):
    result = oblea("check", f"--emit={stage}", "--entry", "f", "--shapes=2x3,3", source(CHAIN))
    assert (result.returncode, result.stderr) == (0, "")
    assert text in result.stdout
    assert "\n[1, 1]\n" not in result.stdout


def test_shapes_reach_the_plan(oblea, source):
    result = oblea("check", "--emit=dag", "--entry=f", "--shapes=5x7,()", source(CHAIN))
    assert "tensor<5x7xf32>" in result.stdout


@pytest.mark.skipif(platform.machine() != "x86_64", reason="names x86 processors")
def test_a_processor_must_be_able_to_run_here(oblea, source):
    def statuses(cpu):
        return [
            oblea(command, f"--cpu={cpu}", source(HELLO)).returncode for command in ("run", "check")
        ]

    assert statuses("x86-64") == [0, 0]
    assert statuses("i386") == [2, 2]
    # No processor has both the XOP of the one and the AVX-512 of the other.
    assert [2, 0] in [statuses("bdver2"), statuses("skylake-avx512")]


def test_check_runs_nothing_and_needs_no_main(oblea, source):
    assert outcome(oblea("check", source(HELLO), source("class C {}", "C.oblea"))) == (0, "", "")


def test_check_reports_every_file_and_a_shared_import_once(oblea, source, tmp_path):
    source("class Shared { int32 n = wrong; }", "Shared.oblea")
    source("import Shared; int32 a = first;", "a.oblea")
    source("import Shared; int32 b = second;", "b.oblea")
    result = oblea("check", "a.oblea", "b.oblea", source(HELLO), cwd=tmp_path)
    assert result.returncode == 2
    assert sorted(re.findall(r"unknown name '(\w+)'", result.stderr)) == [
        "first",
        "second",
        "wrong",
    ]


def test_json(oblea, source):
    assert json.loads(oblea("check", "--json", source(HELLO)).stdout) == []
    path = source("int32 total = 1;\nint32 é = totl;")
    result = oblea("check", "--json", path)
    assert (result.returncode, result.stderr) == (2, "")
    assert json.loads(result.stdout) == [
        {
            "code": "CAJETA_ERROR_NAME",
            "message": "unknown name 'totl'",
            "file": str(path),
            "line": 2,
            "column": 11,
            "endLine": 2,
            "endColumn": 15,
            "notes": [{"message": "did you mean 'total'?"}],
        }
    ]


@pytest.mark.parametrize(("no_color", "coloured"), [("", True), ("1", False)])
def test_colour_on_a_terminal(oblea_path, source, no_color, coloured):
    env = os.environ | {"TERM": "xterm", "NO_COLOR": no_color}
    output = pexpect.spawn(str(oblea_path), ["check", str(source("wrong;"))], env=env).read()
    assert b"CAJETA_ERROR_NAME" in output
    assert (b"\x1b[" in output) == coloured


def test_no_colour_in_a_pipe(run_source):
    assert "\x1b" not in run_source("wrong;", env={"TERM": "xterm", "NO_COLOR": ""}).stderr


@pytest.mark.parametrize(
    ("flags", "variable", "workers"),
    [([], "3", 2), (["--threads=1"], "3", 0), (["--threads=4"], "1", 3)],
)
def test_threads(oblea_path, source, flags, variable, workers):
    path = source("Tensor.ones<float32>([1 << 23]).exp();" + ENDLESS)
    env = os.environ | {"OBLEA_THREADS": variable}
    with subprocess.Popen(
        [oblea_path, "run", *flags, path], env=env, stdout=subprocess.PIPE
    ) as child:
        child.stdout.readline()
        threads = len(os.listdir(f"/proc/{child.pid}/task"))
        child.kill()
    # The first thread only waits for the one with the large stack.
    assert threads == 2 + workers


@pytest.mark.parametrize("name", ["OBLEA_THREADS", "OBLEA_GUARD"])
def test_wrong_variable(run_source, name):
    result = run_source(HELLO, env={name: "many"})
    assert result.returncode == 2
    assert f"{name}: 'many'" in result.stderr


@pytest.mark.parametrize(
    "arguments",
    [["run", "main.oblea"], ["check", "--emit=mlir", "main.oblea"], ["repl"], ["--help"]],
)
def test_full_disk(oblea_path, source, arguments):
    with open("/dev/full", "w") as full:
        result = subprocess.run(
            [oblea_path, *arguments],
            cwd=source(HELLO).parent,
            input=HELLO,
            stdout=full,
            stderr=subprocess.PIPE,
            text=True,
        )
    assert result.returncode == 1
    assert result.stderr.count("cannot write the output") == 1


def test_closed_pipe_ends_an_endless_printer(oblea_path, source):
    command = [oblea_path, "run", source("while (true) " + HELLO)]
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    ) as child:
        assert child.stdout.readline() == "hello\n"
        child.stdout.close()
        assert child.stderr.read().count("cannot write the output: Broken pipe") == 1
        assert child.wait() == 1


def test_interrupt(oblea_path, source):
    with subprocess.Popen(
        [oblea_path, "run", source(ENDLESS)],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as child:
        child.stdout.readline()
        child.send_signal(signal.SIGINT)
        assert re.search(
            r"main.oblea:1:\d+: error\[CAJETA_ERROR_INTERRUPTED\]", child.stderr.read()
        )
        assert child.wait() == 1


DEPTH = """
static String down(int32 n) { return n == 0 ? "bottom" : down(n - 1).trim(); }
System.stdout.println(down(int32.parse(System.args()[0])));
"""


def test_the_stack_holds_a_million_calls(oblea, source):
    assert outcome(oblea("run", source(DEPTH), "--", 1_000_000)) == (0, "bottom\n", "")


def test_a_smaller_stack_serves_where_memory_is_limited(oblea_path, source):
    def run(depth):
        return subprocess.run(
            [oblea_path, "run", source(DEPTH), "--", str(depth)],
            capture_output=True,
            text=True,
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (500 << 20,) * 2),
        )

    assert outcome(run(1000)) == (0, "bottom\n", "")
    assert "CAJETA_ERROR_STACK_OVERFLOW" in run(-1).stderr


def test_checking_transforms_does_not_multiply(oblea, source):
    """Walking each path, or each round of each loop, would take 2^40 steps."""
    calls = [
        f"static int64 f{i}(int64 n) {{ return f{i + 1}(n) + f{i + 1}(n + 1); }}" for i in range(40)
    ]
    loops = "".join(f"int64 a{i} = 0; for (int32 i{i} = 0; i{i} < 2; i{i}++) {{" for i in range(40))
    loops += "".join(f"a{i} = (int64) 1.5f; }}" for i in reversed(range(40)))
    last = f"static int64 f40(int64 n) {{ {loops} System.stdout.println(n); return n; }}"
    result = oblea("check", source("\n".join([*calls, last, "var f = Jit(f0);"])))
    assert result.stderr.count("error[") == 1
    assert "32 more calls are not shown" in result.stderr
