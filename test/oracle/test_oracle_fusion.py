"""Random functions give the same bits however they are fused, and agree with NumPy.

OBLEA_ORACLE_BATCHES=N runs N batches in place of the usual few.
"""

import os

import numpy as np
import pytest

from oracle.elements import FLOAT32, FLOAT64
from oracle.functions import RandomFunction, input_shapes
from oracle.operands import LAYOUTS, seeded, tensor
from oracle.program import Program, parse
from oracle.shapes import pick

BATCHES = int(os.environ.get("OBLEA_ORACLE_BATCHES", "4"))
FUNCTIONS_IN_A_BATCH = 6
FLAGS = ["--threads=2", "--fusion=off"]
FLAGS += [f"--no-fuse={pattern}" for pattern in ("elementwise", "reduction", "row", "epilogue")]
TOLERANCES = {FLOAT32: 1e-4, FLOAT64: 1e-11}

SOURCE = """
static {tensor} f{n}({parameters}) {{
{body}}}

static {element} loss{n}({parameters}) {{
    var y = f{n}({names});
    return Tensor.sum(y * y.cos());
}}
"""


class Trial:
    def __init__(self, batch, number):
        self.rng = rng = np.random.default_rng([batch, number])
        self.n = number
        self.element = element = pick(rng, [FLOAT32, FLOAT32, FLOAT64])
        self.fusible = rng.random() < 0.5
        # One function of each batch is large enough to be split between threads.
        large = number == 0
        inputs = [
            seeded(element, shape, position + 1)
            if large
            else tensor(
                element, element.sample(rng, shape), pick(rng, LAYOUTS[:1] * 3 + LAYOUTS[:4])
            )
            for position, shape in enumerate(input_shapes(rng, large))
        ]
        self.inputs = [each.value for each in inputs]
        self.function = RandomFunction(rng, self.inputs, self.fusible, int(rng.integers(4, 12)))
        self.operands = dict(zip(self.function.inputs, inputs, strict=True))
        self.names = ", ".join(self.operands)
        typed = f"Tensor<{element.name}>"
        self.source = SOURCE.format(
            n=number,
            element=element.name,
            tensor=typed,
            parameters=", ".join(f"{typed} {name}" for name in self.operands),
            names=self.names,
            body=self.function.body(element),
        )

    def __str__(self):
        return self.source + ", ".join(each.description for each in self.operands.values())

    def spellings(self, every):
        """The statements that show each of three results, where all of a list must agree."""
        f, loss = f"f{self.n}", f"loss{self.n}"
        values, losses, gradients = [f"Jit({f})"], [], [f"GradAll({loss})"]
        if every:
            values += [f] + [f"Fuse({f})"] * self.fusible
            losses += [loss, f"Jit({loss})"] + [f"Fuse({loss})"] * self.fusible
            gradients += [f"Jit(GradAll({loss}))", f"GradAll(Jit({loss}))"]
            gradients += [f"GradAll(Fuse({loss}))"] * self.fusible
        return {
            "value": [f"show({each}({self.names}));" for each in values],
            "loss": [f"show({each}({self.names}));" for each in losses]
            + [f"show({gradients[0]}({self.names}).value);"],
            "gradients": [
                f"for (var g : {each}({self.names}).grads) show(g);" for each in gradients
            ],
        }

    def check_against_numpy(self, value, gradients):
        tolerance = TOLERANCES[self.element]
        true = self.function.evaluate(self.inputs)
        assert value.shape == true.shape, str(self)
        assert abs(value - true).max() <= tolerance * max(abs(true).max(), 1), str(self)
        for position, gradient in enumerate(gradients):
            assert gradient.shape == self.inputs[position].shape, str(self)
            direction = self.rng.normal(size=gradient.shape)
            moved = list(self.inputs)
            moved[position] = moved[position] + 1e-30j * direction
            y = self.function.evaluate(moved)
            slope = np.sum(y * np.cos(y)).imag / 1e-30
            # Rounding errors grow with the terms of the loss, even where they cancel in a gradient.
            scale = np.linalg.norm(gradient) + np.sqrt(true.size)
            assert abs(np.sum(gradient * direction) - slope) <= tolerance * scale, (
                f"x{position} {self}"
            )


def results(run_source, trials, flag, every):
    """For each trial, result and spelling, the lines that it printed."""
    program, keys = Program(run_source), []
    for trial in trials:
        program.declare(trial.source)
        for result, statements in trial.spellings(every).items():
            for statement in statements:
                program.add(statement, **trial.operands)
                keys.append((trial, result, statement))
    return dict(zip(keys, program.run(flag), strict=True))


@pytest.mark.parametrize("batch", range(BATCHES))
def test_fusion_moves_no_bits(run_source, batch):
    trials = [Trial(batch, number) for number in range(FUNCTIONS_IN_A_BATCH)]
    first = {}
    for flag in ["--threads=1", *FLAGS]:
        for (trial, result, statement), lines in results(
            run_source, trials, flag, not first
        ).items():
            same = first.setdefault((trial, result), lines) == lines
            assert same, f"{flag}: `{statement}` differs from the first spelling of {trial}"
    for trial in trials:
        value, *gradients = map(parse, first[trial, "value"] + first[trial, "gradients"])
        trial.check_against_numpy(value.values, [each.values for each in gradients])
