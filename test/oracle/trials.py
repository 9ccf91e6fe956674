"""Batches of random functions, run in each spelling and under several flags."""

import itertools

import numpy as np

from oracle.elements import BFLOAT16, FLOAT16, FLOAT32, FLOAT64
from oracle.functions import RandomFunction, input_shapes
from oracle.operands import LAYOUTS, seeded, tensor
from oracle.program import Program, parse
from oracle.shapes import pick

FUNCTIONS_IN_A_BATCH = 6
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
        half = number == FUNCTIONS_IN_A_BATCH - 1
        element = pick(rng, [FLOAT16, BFLOAT16] if half else [FLOAT32, FLOAT32, FLOAT64])
        self.element = element
        self.fusible = rng.random() < 0.5
        # One function of each batch is large enough to be split between threads.
        large = number == 0
        inputs, spiked = [], []
        for position, shape in enumerate(input_shapes(rng, large)):
            if large:
                inputs.append(seeded(element, shape, position + 1))
                continue
            values, layout = element.sample(rng, shape), pick(rng, LAYOUTS[:1] * 3 + LAYOUTS)
            inputs.append(tensor(element, values, layout))
            specials = rng.choice([0.0, -0.0] * 4 + element.specials().tolist(), shape)
            chosen = rng.random(shape) < pick(rng, [0.02, 0.3])
            spiked.append(tensor(element, np.where(chosen, specials, values), layout))
        self.inputs = [each.value for each in inputs]
        self.function = RandomFunction(rng, self.inputs, self.fusible, int(rng.integers(4, 12)))
        self.operands = dict(zip(self.function.inputs, inputs, strict=True))
        # Special values reuse the same kernels, and need only give the same bits everywhere.
        self.operand_sets = {"plain": self.operands}
        if spiked:
            self.operand_sets["special"] = dict(zip(self.operands, spiked, strict=True))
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
            for statement, kind in itertools.product(statements, trial.operand_sets):
                program.add(statement, **trial.operand_sets[kind])
                keys.append((trial, f"{kind} {result}", statement))
    return dict(zip(keys, program.run(flag), strict=True))


def check_batch(run_source, batch, flags):
    """Each of the flags must give the same bits, and those must agree with NumPy."""
    trials = [Trial(batch, number) for number in range(FUNCTIONS_IN_A_BATCH)]
    first = {}
    for flag in flags:
        printed = results(run_source, trials, flag, every=not first)
        for (trial, result, statement), lines in printed.items():
            same = first.setdefault((trial, result), lines) == lines
            assert same, f"{flag}: `{statement}` gives another {result} for {trial}"
    # A half type's rounding errors move too many selects for NumPy to follow.
    for trial in [trial for trial in trials if trial.element in TOLERANCES]:
        lines = first[trial, "plain value"] + first[trial, "plain gradients"]
        value, *gradients = (parse(line).values for line in lines)
        trial.check_against_numpy(value, gradients)
