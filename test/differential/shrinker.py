"""Makes a failing program smaller for as long as it still fails in the same way."""

import copy
import textwrap
from dataclasses import replace

from differential import arguments
from differential.program import PAIR, Program


def fewer_steps(steps):
    """Without the second half, without one step, or with a block's body in its place."""
    if len(steps) > 3:
        yield steps[: len(steps) // 2]
    for i in reversed(range(len(steps))):
        before, step, after = steps[:i], steps[i], steps[i + 1 :]
        yield before + after
        if step.body:
            yield before + step.body + after
            for body in fewer_steps(step.body):
                yield (*before, replace(step, body=body), *after)


def simpler(program):
    recipe = program.recipe
    if not recipe.element:
        # Then a step keeps its type when those before it go.
        yield replace(recipe, element=program.builder.parameters[0].element)
    if len(recipe.rounds) > 1:
        yield from (replace(recipe, rounds=(each,)) for each in recipe.rounds)
    yield from (replace(recipe, steps=steps) for steps in fewer_steps(recipe.steps) if steps)
    for feature in ["aliases", "layouts"]:
        if getattr(recipe, feature):
            yield replace(recipe, **{feature: False})
    for i, extent in enumerate(recipe.extents):
        for less in sorted({1, 2, 3, extent // 2, extent // 2 + 1} & set(range(1, extent))):
            yield replace(recipe, extents=(*recipe.extents[:i], less, *recipe.extents[i + 1 :]))


def shrink(runner, program, failure):
    """The smallest program that was found, and its failure."""
    settings = {runner.settings[0], failure.flags[len(runner.flags) :]}
    settings = tuple(each for each in runner.settings if each in settings)
    runner = replace(runner, settings=settings, counts=runner.counts.copy())
    while True:
        # Building a recipe fills in its picks.
        for recipe in map(copy.deepcopy, simpler(program)):
            candidate = Program(recipe)
            if candidate.source.count("\n") > program.source.count("\n"):
                continue
            found = runner.check([candidate]).get(recipe.seed)
            if found and found.kind == failure.kind:
                program, failure = candidate, found
                break
        else:
            return program, failure


def standalone(program, failure):
    """A program that needs nothing else, and prints its outputs for each way of calling."""
    about = [f"oblea run {' '.join(failure.flags)}", *failure.message.splitlines()]
    about.append(f"Prints {', '.join(program.outputs)} for each of {', '.join(program.ways)}.")
    parts = [
        textwrap.indent("\n".join(about), "// ") + "\n",
        "import oblea.train.*;\n" * ("MixedPrecision" in program.source),
        program.source + program.calls,
        'static <T> void show(T x) { System.stdout.println("{:.17g}", x); }\n',
        PAIR * ("Pair<" in program.source),
        arguments.SOURCE,
    ]
    return "\n".join(filter(None, parts))
