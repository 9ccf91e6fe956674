"""A recipe is the few decisions from which a program is built. Any part can be left out, and the
rest still gives a well-typed program, which is what the shrinker relies on."""

import itertools
import random
from dataclasses import dataclass, field

# Around the vectors of 2 to 16 lanes, their unrolled loops and the register tiles.
EXTENTS = [0, 1, 1, 2, 2, 3, 3, 4, 5, 6, 7, 8, 9, 12, 13, 15, 16, 17, 31, 32, 33, 63, 64, 65]
# Rows and columns, each give or take one: around a sum's blocks of 32 vectors, a product's blocks
# of 384 and 1,026, tiles of 8,192 elements or of 32, 64 and 2,048 rows, and the least work that
# threads share.
LARGE = [
    *[(3, 128), (3, 256), (3, 512), (6, 384), (12, 768), (384, 7), (1026, 8), (2, 1024)],
    *[(2, 8192), (4, 8192), (8192, 3), (2, 16384), (2048, 16), (64, 128), (64, 384), (32, 256)],
    *[(256, 32), (128, 192), (2, 24000), (1026, 32), (256, 256)],
]
# From 2,048 rows on, a CPU has code for short rows and sums columns in blocks. It reads transposed
# inputs in bands of up to 64 rows and 512 columns, or reduces up to 512 of their rows at once.
TALL_SHARE = 0.04
TALL_COLUMNS = [*range(2, 17), 2, 4, 8, 16, 17, 17, 18, 19, 20, 24, 31, 32, 32, 33, 48, 64, 128]
BANDED = [(70, 600), (130, 130), (300, 70), (1100, 20), (20, 1100), (35, 2100)]
FUSIBLE = {"unary": 8, "binary": 10, "select": 3, "compare": 1, "cast": 3, "view": 8, "reduce": 7}
FUSIBLE |= {
    "total": 3,
    "create": 1.5,
    "one_hot": 0.3,
    "element": 0.7,
    "scalar": 2,
    "branch": 1,
    "loop": 0.5,
}
OTHERS = {"matmul": 6, "assign": 7, "join": 2.5, "order": 2.5}
OTHERS |= {"jit": 1, "fuse": 1, "vmap": 1.2, "grad": 1.5, "autocast": 0.3}
# Longer programs of few kinds of steps reach what an even mix seldom does.
THEMED = 0.06
THEMES = [
    {"assign": 10, "view": 8, "branch": 4, "loop": 1, "jit": 1, "vmap": 1, "grad": 2, "element": 1},
    {"view": 10, "reduce": 6, "total": 1, "binary": 5, "matmul": 2, "join": 1, "fuse": 1},
]
BLOCKS = {"branch", "loop", "jit", "fuse", "vmap", "grad", "autocast"}


@dataclass(frozen=True)
class Step:
    """`picks` is filled in with the operands that the step took, which it prefers from then on."""

    label: str
    move: str
    seed: int
    body: tuple = ()
    picks: list = field(default_factory=list, compare=False)


@dataclass(frozen=True)
class Recipe:
    seed: int
    extents: tuple
    steps: tuple
    fusible: bool
    layouts: bool = True
    aliases: bool = True
    rounds: tuple = (0, 1)
    # The type of the arguments that steps start from, which otherwise each step draws.
    element: object = None
    # More of its arguments are transposed, or have a batch.
    tall: bool = False


def tall_extents(rng):
    """Rows, columns and a batch. The rows of a batch count together, and seldom fill vectors."""
    if rng.random() < 0.3:
        return *(n + rng.randint(-4, 4) for n in rng.choice(BANDED)), rng.randint(1, 2)
    columns, batch = rng.choice(TALL_COLUMNS), rng.choice([1, 1, 2, 3, 7, 50])
    rows = 2048 + rng.choice([0, 1, rng.randrange(16384 // columns)])
    return -(-rows // batch), columns, batch


def recipe(seed, length=None, tall=False):
    rng = random.Random(seed)
    numbers = itertools.count()

    def step(move, depth, fusible, length=None):
        body = ()
        if move in BLOCKS:
            body = steps(length or rng.randint(1, 2), depth + 1, fusible or move == "fuse")
        if move == "grad" and depth == 0 and rng.random() < 0.15:
            body = (step("grad", 1, False), *body[:1])
        return Step(str(next(numbers)), move, rng.getrandbits(32), body)

    def steps(length, depth, fusible):
        moves = [move for move in weights if depth < 3 or move not in BLOCKS]
        moves = [move for move in moves if move in FUSIBLE or not fusible]
        chosen = rng.choices(moves, [weights[move] for move in moves], k=length)
        return tuple(step(move, depth, fusible) for move in chosen)

    # Rows, columns, a batch and the width of a product.
    extents = [rng.choice(EXTENTS), rng.choice(EXTENTS), rng.randint(1, 3), rng.choice(EXTENTS)]
    if large := rng.random() < 0.08:
        extents[:3] = *(n + rng.randint(-1, 1) for n in rng.choice(LARGE)), 1
    rounds = (0,) if large else (0, 1)
    own = random.Random(f"tall {seed}")
    if tall := own.random() < TALL_SHARE or tall:
        extents[:3], rounds = tall_extents(own), (own.choice([0, 0, 1]),)
    usual = rng.randint(7, 16) if rng.random() < 0.02 else rng.choice([2, 2, 2, 3, 3, 4])
    weights = FUSIBLE | OTHERS
    if rng.random() < THEMED:
        weights, usual = rng.choice(THEMES), rng.randint(4, 7)
    if tall:
        weights = weights | {"reduce": 25, "total": 5}
    length = length or usual
    kind = rng.choices(["fusible", "any", "gradient"], [4, 4, 2.5])[0]
    if kind == "gradient":
        body = (step("grad", 0, False, max(length - 1, 1)),)
    else:
        body = steps(length, 0, kind == "fusible")
    return Recipe(seed, tuple(extents), body, kind == "fusible", rounds=rounds, tall=tall)
