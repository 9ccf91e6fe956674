"""What a failing call leaves behind. Its messages are tested in test/lit/diagnostics/planning."""

import pytest


@pytest.mark.parametrize("fault", ["t.get1((int64) x)", "t.get1(n)", "t.matmul(t.reshape([n]))"])
def test_failing_call_changes_no_argument_and_leaks_nothing(oblea, fault):
    lines = [
        "class Box { int64 calls; int64[] log = [0, 0]; Tensor<float32> t = Tensor.ones([2]); }",
        "@Jit static Box step(Box b, float32 x, int64 n) { var t = b.t; t.assign(t * x); b.calls++;"
        f" b.log[n % 2] = 1; b.t = t + 1; {fault}; return heap Box(); }}",
        "var box = heap Box();",
        "int64 alive = 0;",
        "step(box, 9, 9);",
        "alive = Cajeta.liveCount();",
        "step(box, 9, 9);",
        'System.stdout.println("{} {}", Cajeta.liveCount() - alive, box);',
    ]
    result = oblea("repl", stdin="\n".join(lines) + "\n")
    assert result.stderr.count("error[") == 2, result.stderr
    assert result.stdout.endswith("0 Box{calls=0, log=[0, 0], t=[1, 1]}\n")
