"""Seeded random .uir programs, which assert the bits that the NumPy interpreter gives."""

import math
import random

import numpy as np
from interpreter import DTYPES, Interpreter

NAMES = {np.dtype(kind): name for name, kind in DTYPES.items()}
SPECIAL = {
    "f32": ["0.0", "-0.0", "inf", "-inf", "nan", "1.0", "-1.0", "1e-42", "8388608.", "3e38"],
    "i32": ["0", "1", "-1", "31", "2147483647", "-2147483648"],
}


def listed(items):
    return "[" + " ".join(map(str, items)) + "]"


def spelled(values):
    if values.dtype == np.bool_:
        return [str(value).lower() for value in values.ravel().tolist()]
    return [repr(value) for value in values.ravel().tolist()]


class Writer:
    """Leaves out exp2, log2 and sin, whose last bits the format does not ask for."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.interpreter = Interpreter()
        self.lines, self.values, self.arrays = [], [], []
        # Half of the programs are tame, so that NaN does not drown the roundings.
        self.wildness = 0.15 * (seed % 2)

    def emit(self, text):
        name = f"%v{len(self.lines)}"
        self.interpreter.run(f"{name} = {text}")
        self.lines.append(f"{name} = {text}")
        return name

    def node(self, name):
        return self.interpreter.names[name]

    def number(self, dtype):
        if dtype == "bool":
            return self.random.choice(["true", "false"])
        if self.random.random() < self.wildness:
            return self.random.choice(SPECIAL[dtype])
        return f"{self.random.gauss(0, 2):.7e}" if dtype == "f32" else self.random.randint(-9, 30)

    def buffer(self, dtype, items):
        size, slot = len(items), len(self.lines)
        return self.emit(f"buffer {size} dtype={dtype} slot={slot} data={listed(items)}")

    def table(self, dtype, shape, items):
        flat = self.emit(f"load {self.buffer(dtype, items)}")
        return self.emit(f"reshape {flat} shape={listed(shape)}")

    def alike(self, dtype, shape):
        """Mostly a value that exists, so that nodes have several users."""
        known = [
            name
            for name in self.values
            if (self.node(name).shape, NAMES[self.node(name).dtype]) == (tuple(shape), dtype)
        ]
        if known and self.random.random() < 0.75:
            return self.random.choice(known[-4:])
        if self.random.random() < 0.15:
            scalar = self.emit(f"const {self.number(dtype)}")
            return self.emit(f"expand {scalar} shape={listed(shape)}") if shape else scalar
        return self.table(dtype, shape, [self.number(dtype) for _ in range(math.prod(shape))])

    def shape(self):
        return [self.random.choice([1, 2, 3, 3, 5, 19]) for _ in range(self.random.randint(0, 3))]

    def position(self, count):
        """Provably from 0 to count - 1."""
        if self.random.random() < 0.7:
            return self.random.randrange(count)
        signed = self.emit(f"mod {self.alike('i32', [])} {count}")
        return self.emit(f"max {signed} 0")

    def elementwise(self, x, dtype, shape):
        choose = self.random.choice
        kinds = ["where", "cast", "other"] + ["binary"] * 5 + ["unary"] * 2 * (dtype != "bool")
        match choose(kinds), dtype:
            case "where", _:
                return f"where {self.alike('bool', shape)} {x} {self.alike(dtype, shape)}"
            case "cast", _:
                return f"cast {x} dtype={choose(list(DTYPES))}"
            case "other", _:
                return f"{choose(['detach', 'stage'])} {x}"
            case "unary", _:
                ops = ["recip", "sqrt", "floor"] if dtype == "f32" else []
                op = choose([*ops, "neg", "relu", "bitcast"])
                return f"{op} {x}" + (f" dtype={choose(['f32', 'i32'])}" * (op == "bitcast"))
        ops = {
            "f32": "add add mul mul mul sub max fdiv cmplt",
            "i32": "add mul sub max cmplt cmpeq xor shl div mod",
            "bool": "xor cmpeq",
        }
        return f"{choose(ops[dtype].split())} {x} {self.alike(dtype, shape)}"

    def structural(self, x, dtype, shape):
        rng, rank = self.random, len(shape)
        kinds = ["reshape", "permute", "expand", "pad", "shrink", "stack"] + ["index"] * (rank > 0)
        if dtype != "bool":
            kinds += ["reduce"] * 3 * (rank > 0) + ["matmul"] * 5 * (rank == 2)
        match rng.choice(kinds):
            case "reshape":
                sizes = rng.choice([[math.prod(shape)], rng.sample([*shape, 1], rank + 1)])
                return f"reshape {x} shape={listed(sizes)}"
            case "permute":
                return f"permute {x} order={listed(rng.sample(range(rank), rank))}"
            case "expand":
                sizes = [rng.choice([1, 3, 5]) if size == 1 else size for size in shape or [1, 1]]
                return f"expand {x} shape={listed(sizes)}"
            case "pad":
                return f"pad {x} pads={listed(rng.choices([0, 0, 1, 2], k=2 * rank))}"
            case "shrink":
                sizes = [rng.randint(1, size) for size in shape]
                at = [self.position(a - b + 1) for a, b in zip(shape, sizes, strict=True)]
                return f"shrink {x} {listed(at)[1:-1]} shape={listed(sizes)}"
            case "stack":
                others = [self.alike(dtype, shape) for _ in range(rng.randint(0, 2))]
                return f"stack {x} {' '.join(others)}"
            case "index":
                at = [self.position(size) for size in shape[: rng.randint(1, rank)]]
                return f"index {x} {listed(at)[1:-1]}"
            case "reduce":
                op = rng.choice(["add", "add", "max", "mul"])
                return f"reduce {x} op={op} pop={rng.randint(1, rank)}"
        return f"matmul {x} {self.alike(dtype, [shape[1], rng.choice([1, 3, shape[1], 19])])}"

    def view(self, memory, whole, shape):
        size = math.prod(shape)
        if self.random.random() < 0.3:
            outer = self.random.randint(size, whole)
            memory = self.emit(
                f"shrink {memory} {self.position(whole - outer + 1)} shape=[{outer}]"
            )
            whole = outer
        return self.emit(f"shrink {memory} {self.position(whole - size + 1)} shape={listed(shape)}")

    def through_memory(self, x, dtype, shape):
        size = math.prod(shape)
        fitting = [array for array in self.arrays if array[0] == dtype and array[1] >= size]
        if not fitting:
            items = [self.number(dtype) for _ in range(size + 6)]
            zeros = self.random.random() < 0.3
            first = (
                self.emit(f"alloc {size + 6} dtype={dtype}") if zeros else self.buffer(dtype, items)
            )
            self.arrays.append((dtype, size + 6, [first]))
        _, whole, versions = self.random.choice(fitting or self.arrays[-1:])
        flat = self.emit(f"reshape {x} shape=[{size}]") if shape else x
        target = self.view(versions[-1], whole, [size] if shape else [])
        count = self.random.randint(1, whole)
        # The old version's view is made first, so that the order cannot be cyclic.
        old = self.view(versions[-1], whole, [count])
        effect = self.emit(f"store {target} {flat}")
        versions.append(self.emit(f"after {versions[-1]} {effect}"))
        new = self.view(versions[-1], whole, [count])
        return f"load {self.random.choice([old, versions[-1], new])}"

    def gradient(self, y, dtype, shape):
        if dtype != "f32":
            return f"cast {y} dtype=f32"
        weighted = self.emit(f"mul {y} {self.alike(dtype, shape)}")
        total = self.emit(f"reduce {weighted} op=add pop={len(shape)}") if shape else weighted
        sources = [
            name
            for name in self.values
            if self.node(name).dtype == np.float32 and self.node(name).op != "const"
        ]
        return f"gradient {total} {self.random.choice(sources[-8:] or [weighted])}"

    def grow(self):
        if not self.values or self.random.random() < 0.05:
            self.values.append(self.alike(self.random.choice(["f32", "f32", "i32"]), self.shape()))
        x = self.random.choice(self.values[-3:])
        makers = [self.elementwise, self.structural, self.through_memory, self.gradient]
        (make,) = self.random.choices(makers, [10, 7, 1, 3])
        try:
            name = self.emit(make(x, NAMES[self.node(x).dtype], list(self.node(x).shape)))
        except ValueError:
            return
        # What faults stays in the program, where nothing reaches it.
        if not self.node(name).faults and self.node(name).value.size <= 2000:
            self.values.append(name)

    def check(self, name):
        if self.node(name).dtype == np.float32:
            name = self.emit(f"bitcast {name} dtype=i32")
        node = self.node(name)
        wanted = self.table(NAMES[node.dtype], node.shape, spelled(node.value))
        self.lines.append(f"%check{len(self.lines)} = assert {name} {wanted}")


def random_program(seed, size=40):
    writer = Writer(seed)
    while len(writer.values) < size:
        writer.grow()
    # Values that are used and not checked are free to fuse.
    used = {source for name in writer.values for source in writer.node(name).inputs}
    for name in writer.values:
        if writer.node(name) not in used or writer.random.random() < 0.1:
            writer.check(name)
    return "\n".join(writer.lines) + "\n"
