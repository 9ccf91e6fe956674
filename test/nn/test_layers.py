"""Bad arguments are errors at the user's line, and a checkpoint holds all of a layer's state."""

import re

ONES = "Tensor.ones([2, 3])"
MISTAKES = {
    "heap Linear(0, 3, 1)": "SHAPE]: a Linear's number of inputs must be at least 1, not 0",
    "heap Linear(3, -1, 1)": "SHAPE]: a Linear's number of outputs must be at least 1, not -1",
    "heap LayerNorm(0)": "SHAPE]: a LayerNorm's width must be at least 1",
    "heap LayerNorm(3, -1)": "ASSERT]: a LayerNorm's epsilon must be",
    "heap Embedding(0, 3, 1)": "SHAPE]: an Embedding's count must be at least 1",
    "heap Dropout(1.5f, 1)": "ASSERT]: a Dropout's probability must be from 0 to 1, not 1.5",
    "heap Dropout(Math.NAN, 1)": "ASSERT]: a Dropout's probability must be from 0 to 1, not nan",
    "heap SelfAttention(10, 3, true, 1)": "SHAPE]: a width of 10 does not divide into 3 heads",
    "heap SelfAttention(10, 0, true, 1)": "SHAPE]: a SelfAttention's number of heads must be",
    "heap Sequential([heap ReLU(), null])": "NULL]: layer 1 of a Sequential is null",
    f"heap Linear(4, 2, 1).forward({ONES})": "SHAPE]: this Linear takes shape [..., 4], not [2, 3]",
    "heap LayerNorm(3).forward(Tensor.ones([2, 1]))": "SHAPE]: this LayerNorm takes shape [..., 3]",
    "heap SelfAttention(3, 1, true, 1).forward(Tensor.ones([3]))": "[..., time, 3], not [3]",
    "heap Embedding(4, 3, 1).lookup(Tensor.of([-1]))": "INDEX]: index -1 is outside an Embedding",
    "heap Embedding(4, 3, 1).lookup(Tensor.of([4]))": "INDEX]: index 4 is outside an Embedding",
    f"Losses.crossEntropy({ONES}, Tensor.of([0, 3]))": "INDEX]: index 3 is outside the 3 classes",
    f"Losses.crossEntropyRows({ONES}, Tensor.of([-1, 0]))": "INDEX]: index -1 is outside",
    f"Losses.crossEntropy({ONES}, Tensor.of([0]))": "SHAPE]: crossEntropy takes logits",
    f"Losses.crossEntropy({ONES}, Tensor.of([0, 1], [2, 1]))": "not [2, 3] and [2, 1]",
    "Losses.mse(Tensor.ones([2, 1]), Tensor.ones([2]))": "SHAPE]: mse needs one shape",
    f"Losses.binaryCrossEntropy({ONES}, Tensor.ones([3]))": "binaryCrossEntropy needs one shape",
    "Losses.mseRows(Tensor.ones([]), Tensor.ones([]))": "SHAPE]: a single loss has no rows",
    "Tree.find<int32>(heap ReLU())": "a class or an interface",
    "GradCheck.run(Grad((Tensor<float64> t) -> t.sum()), Tensor.ones<float64>([0]))": "no element",
    "GradCheck.run(Grad((float64 x) -> Math.log(x)), -1)": "needs a finite value",
}


def test_mistakes(oblea, subtests):
    lines = ["import oblea.nn.*; import oblea.train.*;", *(f"{call};" for call in MISTAKES)]
    errors = oblea("repl", stdin="\n".join(lines)).stderr
    for number, (call, message) in enumerate(MISTAKES.items(), 2):
        with subtests.test(call):
            report = re.search(rf"^<input {number}>:1:.*(\n .*)*", errors, re.MULTILINE)
            assert report and message in report[0]


def test_dropout_resumes_from_a_checkpoint(run_source):
    result = run_source("""
        import oblea.data.*;
        import oblea.nn.*;
        var x = Tensor.ones([1000]);
        var saved = heap Sequential([heap Dropout(0.3f, 1L << 60)]);
        var first = saved.forward(x);
        Checkpoint.save("dropout.safetensors", saved);
        var resumed = heap Sequential([heap Dropout(0.5f, 2)]);
        Checkpoint.load("dropout.safetensors", resumed);
        var second = resumed.forward(x);
        System.stdout.println("{} {}", second.eq(saved.forward(x)).all(), second.eq(first).all());
    """)
    assert result.stdout == "true false\n", result.stderr


def test_a_narrow_layer_takes_only_the_types_that_it_can_scale(run_source):
    done = run_source("import oblea.nn.*; heap NarrowLinear<uint8>(Tensor.ones([2, 2]));")
    assert re.search(r":1:\d+: error\[CAJETA_ERROR_TYPE.*uint8", done.stderr)
