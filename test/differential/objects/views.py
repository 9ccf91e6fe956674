"""Random chains of views."""

import math

from differential.objects import operations as op


def random_view(rng, x):
    shape = x.kind.shape
    if not shape:
        return op.reshape(x, (1,))
    axis = rng.randrange(len(shape))
    move = rng.choice(["transpose", "transpose", "swap", "reshape", "slice", "slice", "index"])
    if move == "transpose":
        return op.transpose(x)
    if move == "swap":
        return op.swap_axes(x, axis, rng.randrange(len(shape)))
    if move == "reshape":
        size = math.prod(shape)
        rows = rng.choice([n for n in range(1, size + 1) if size % n == 0])
        return op.reshape(x, rng.choice([(size,), (rows, size // rows)]))
    start = rng.randrange(shape[axis])
    if move == "slice" and rng.random() < 0.3:
        return op.strided(x, axis, start, rng.choice([2, 3, -1, -2]))
    if move == "slice":
        return op.sliced(x, axis, start, rng.randint(start + 1, shape[axis]))
    return op.index(x, axis, start)


def random_views(rng, x, share=0.45):
    while rng.random() < share:
        x = random_view(rng, x)
    return x


def cut(rng, x, shape):
    """By indices and slices alone, or None."""
    while len(x.kind.shape) > len(shape):
        axis = rng.randrange(len(x.kind.shape))
        x = op.index(x, axis, rng.randrange(x.kind.shape[axis]))
    if len(x.kind.shape) < len(shape):
        return None
    for axis, (has, wanted) in enumerate(zip(x.kind.shape, shape, strict=True)):
        if has < wanted:
            return None
        if has > wanted:
            start = rng.randint(0, has - wanted)
            x = op.sliced(x, axis, start, start + wanted)
    return x


def fitted(rng, x, shape, broadcasts=True):
    """A view that has the shape, or None."""
    has = x.kind.shape
    if has == shape:
        return x
    if has[::-1] == shape and rng.random() < 0.7:
        return op.transpose(x)
    if math.prod(has) == math.prod(shape):
        return op.reshape(x, shape)
    if broadcasts and shape and shape[0] > 1 and rng.random() < 0.15:
        row = cut(rng, x, shape[1:])
        return row and op.broadcast(row, shape)
    if part := cut(rng, x, shape):
        return part
    if math.prod(has) > math.prod(shape) and rng.random() < 0.5:
        part = cut(rng, op.reshape(x, (math.prod(has),)), (math.prod(shape),))
        return fitted(rng, part, shape)
    return None
