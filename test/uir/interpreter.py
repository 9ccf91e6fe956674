"""A plain NumPy reading of valid .uir programs, which shares nothing with Oblea's.

It is eager and recursive, and keeps every version of every array.
"""

import re

import numpy as np

DTYPES = {"bool": np.bool_, "i32": np.int32, "f32": np.float32}
F32 = np.float32


class Fault(Exception):
    pass


class Node:
    def __init__(self, op, inputs, settings, value):
        self.op, self.inputs, self.settings, self.value = op, inputs, settings, value
        self.faults = any(node.faults for node in inputs)

    shape = property(lambda self: self.value.shape)
    dtype = property(lambda self: self.value.dtype)


def literal(text):
    if text in ("true", "false"):
        return np.bool_(text == "true")
    return np.int32(text) if re.fullmatch(r"-?\d+", text) else F32(float(text))


def maximum(a, b):
    return np.where((a == b) & np.signbit(a), b, np.where((a >= b) | (a != a), a, b))


def quotient(a, b):
    if not b.all():
        raise Fault
    a, b = a.astype(np.int64), b.astype(np.int64)
    return abs(a) // abs(b) * np.sign(a) * np.sign(b)


def shl(a, b):
    if ((b < 0) | (b > 31)).any():
        raise Fault
    return (a.astype(np.int64) << b).astype(np.int32)


def cast(a, dtype):
    if a.dtype == F32 and dtype == "i32" and not ((a >= -(2.0**31)) & (a < 2.0**31)).all():
        raise Fault
    return a.astype(DTYPES[dtype])


def bitcast(a, dtype):
    bits = a.view(DTYPES[dtype])
    return np.where(a != a, np.int32(0x7FC00000), bits) if dtype == "i32" else bits


def index(x, *positions):
    if not all(0 <= j < size for j, size in zip(positions, x.shape, strict=False)):
        raise Fault
    return x[tuple(map(int, positions))]


def reduce(x, op, pop):
    rows = x.reshape(-1, *x.shape[pop:])
    total = rows[0]
    for row in rows[1:]:
        total = {"add": np.add, "mul": np.multiply, "max": maximum}[op](total, row)
    return total


def rounded(function):
    return lambda a: function(a.astype(np.float64)).astype(F32)


PRIMITIVES = {
    "add": np.add,
    "mul": np.multiply,
    "max": maximum,
    "cmplt": np.less,
    "cmpeq": np.equal,
    "xor": np.bitwise_xor,
    "shl": shl,
    "div": lambda a, b: quotient(a, b).astype(np.int32),
    "mod": lambda a, b: (a - quotient(a, b) * b).astype(np.int32),
    "recip": lambda a: F32(1) / a,
    "where": np.where,
    "cast": cast,
    "bitcast": bitcast,
    "exp2": rounded(np.exp2),
    "log2": rounded(np.log2),
    "sqrt": np.sqrt,
    "sin": rounded(np.sin),
    "detach": lambda a: a,
    "stage": lambda a: a,
    "floor": lambda a: np.floor(a) + F32(0),
    "reshape": lambda x, shape: x.reshape(shape),
    "permute": lambda x, order: x.transpose(order),
    "expand": lambda x, shape: np.broadcast_to(x, shape),
    "pad": lambda x, pads: np.pad(x, np.reshape(pads, (-1, 2))) if pads else x,
    "shrink": lambda x, *at, shape: x[tuple(map(lambda o, n: slice(o, o + n), at, shape))],
    "stack": lambda *parts: np.stack(parts),
    "index": index,
    "reduce": reduce,
}


class Interpreter:
    """`run` takes one statement. `names` maps to nodes; memory is a (version, offset, shape)."""

    def __init__(self):
        self.names, self.nodes = {}, {}

    def node(self, op, /, *inputs, **settings):
        key = (op, inputs, tuple(sorted(settings.items())))
        if key not in self.nodes:
            values = [node.value for node in inputs]
            try:
                value, faults = PRIMITIVES[op](*values, **settings), False
            except Fault:
                rank = len(inputs) - 1
                like = values[0][(0,) * rank] if op == "index" else values[0].astype(np.int32)
                value, faults = np.zeros_like(like), True
            self.nodes[key] = Node(op, inputs, settings, np.array(value))
            self.nodes[key].faults |= faults
        return self.nodes[key]

    def constant(self, value):
        value = np.array(value)
        return self.nodes.setdefault((value.dtype, value.tobytes()), Node("const", (), {}, value))

    def like(self, model, number):
        scalar = self.constant(model.dtype.type(number))
        return self.node("expand", scalar, shape=model.shape) if model.shape else scalar

    def times(self, a, number):
        return self.node("mul", a, self.like(a, number))

    def run(self, line):
        name, _, op, *rest = re.findall(r"\w+=\[[^]]*]|\S+", line)
        operands = [
            self.names[word] if word[0] == "%" else self.constant(literal(word))
            for word in rest
            if "=" not in word
        ]
        settings = dict(word.split("=") for word in rest if "=" in word)
        for key, text in settings.items():
            if text[0] == "[":
                settings[key] = tuple(map(literal if key == "data" else int, text[1:-1].split()))
        with np.errstate(all="ignore"):
            if op in ("buffer", "alloc") or isinstance(operands[0], tuple):
                self.names[name] = self.access(op, operands, settings)
            else:
                self.names[name] = self.compute(op, operands, settings)
        return self.names[name]

    def access(self, op, operands, settings):
        if op in ("buffer", "alloc"):
            size = int(operands[0].value)
            data = np.array(settings.get("data", [0] * size), DTYPES[settings["dtype"]])
            return Node(op, (), {}, data), (), (size,)
        version, offsets, shape = operands[0]
        start = sum(int(offset.value) for offset in offsets)
        window = slice(start, start + int(np.prod(shape)))
        if op == "shrink":
            return version, (*offsets, operands[1]), settings["shape"]
        if op == "load":
            loaded = Node(op, (version, *offsets), {}, version.value[window].reshape(shape))
            return self.nodes.setdefault((op, operands[0]), loaded)
        if op == "after":
            return operands[1], (), shape
        data = version.value.copy()
        data[window] = operands[1].value
        return Node(op, (version, *offsets, operands[1]), {}, data)

    def compute(self, op, operands, settings):
        a, b = operands[0], operands[-1]
        match op:
            case "const":
                return self.constant(a.value.astype(DTYPES.get(settings.get("dtype"), a.dtype)))
            case "neg":
                return self.times(a, -1)
            case "sub":
                return self.node("add", a, self.times(b, -1))
            case "fdiv":
                return self.node("mul", a, self.node("recip", b))
            case "relu":
                return self.node("max", a, self.like(a, 0))
            case "exp":
                return self.node("exp2", self.times(a, 1.442695))
            case "log":
                return self.times(self.node("log2", a), 0.6931472)
            case "matmul":
                (m, k), n = a.shape, b.shape[1]
                a = self.node("reshape", self.node("permute", a, order=(1, 0)), shape=(k, m, 1))
                b = self.node("reshape", b, shape=(k, 1, n))
                terms = self.node("mul", *(self.node("expand", x, shape=(k, m, n)) for x in (a, b)))
                return self.node("reduce", terms, op="add", pop=1)
            case "reduce":
                return self.node(op, a, op=settings["op"], pop=int(settings.get("pop", 1)))
            case "gradient":
                return self.gradient(a, b)
        return self.node(op, *operands, **settings)

    def gradient(self, y, x):
        """Raises ValueError where the format calls the statement invalid."""
        listed = {}

        def visit(node):
            if node not in listed:
                reached = [visit(source) for source in node.inputs] if node is not x else [True]
                carries = node.dtype == F32 and node.op != "detach"
                listed[node] = node is x or (carries and any(reached))
            return listed[node]

        if not visit(y):
            return self.like(x, 0)
        sums = {y: self.like(y, 1)}
        for u in reversed(listed):
            if u is not x and u in sums:
                for source, part in zip(u.inputs, self.rule(u, sums[u]), strict=False):
                    if listed[source]:
                        sums[source] = (
                            self.node("add", sums[source], part) if source in sums else part
                        )
        return sums[x]

    def rule(self, u, g):
        n, like, times = self.node, self.like, self.times
        a, b = u.inputs[0], u.inputs[-1]

        def widened(x):
            return n("reshape", x, shape=(1,) * (len(a.shape) - len(x.shape)) + x.shape)

        def spread(x):
            return n("expand", widened(x), shape=a.shape)

        def share(own, other):
            tie = n("where", n("cmplt", own, other), like(g, 0), times(g, 0.5))
            return n("where", n("cmplt", other, own), g, tie)

        match u.op, u.settings.get("op"):
            case (("add" | "cast" | "bitcast"), _):
                return g, g
            case "mul", _:
                return n("mul", g, b), n("mul", g, a)
            case "max", _:
                return share(a, b), share(b, a)
            case "where", _:
                return None, n("where", a, g, like(g, 0)), n("where", a, like(g, 0), g)
            case "floor", _:
                small = n("cmplt", n("max", a, times(a, -1)), like(a, 2**23))
                return [n("where", small, like(g, 0), g)]
            case "recip", _:
                return [n("mul", g, times(n("mul", u, u), -1))]
            case "exp2", _:
                return [n("mul", g, times(u, 0.6931472))]
            case "log2", _:
                return [n("mul", g, n("recip", times(a, 0.6931472)))]
            case "sqrt", _:
                return [n("mul", g, n("recip", times(u, 2)))]
            case "sin", _:
                return [n("mul", g, n("sin", n("add", a, like(a, 1.5707964))))]
            case "stage", _:
                return [n("stage", g)]
            case "reshape", _:
                return [n("reshape", g, shape=a.shape)]
            case "permute", _:
                return [n("permute", g, order=tuple(map(int, np.argsort(u.settings["order"]))))]
            case "pad", _:
                starts = [self.constant(np.int32(low)) for low in u.settings["pads"][::2]]
                return [n("shrink", g, *starts, shape=a.shape)]
            case "stack", _:
                return [n("index", g, self.constant(np.int32(j))) for j in range(len(u.inputs))]
            case (("shrink" | "index"), _) if all(j.op == "const" for j in u.inputs[1:]):
                g = widened(g) if u.op == "index" else g
                starts = [int(j.value) for j in u.inputs[1:]] + [0] * len(a.shape)
                sizes = zip(starts, g.shape, a.shape, strict=False)
                pads = tuple(p for low, own, whole in sizes for p in (low, whole - low - own))
                if min(pads, default=0) >= 0:
                    return [n("pad", g, pads=pads)]
            case "expand", _:
                if not a.shape:
                    return [n("reduce", g, op="add", pop=len(g.shape))]
                grown = [k for k, size in enumerate(a.shape) if size != g.shape[k]]
                if not grown:
                    return [g]
                order = (*grown, *(k for k in range(len(a.shape)) if k not in grown))
                total = n("reduce", n("permute", g, order=order), op="add", pop=len(grown))
                return [n("reshape", total, shape=a.shape)]
            case "reduce", "add":
                return [spread(g)]
            case "reduce", "max":
                mask = n("where", n("cmplt", a, spread(u)), like(a, 0), like(a, 1))
                count = n("reduce", mask, op="add", pop=u.settings["pop"])
                return [n("mul", spread(n("mul", g, n("recip", count))), mask)]
        raise ValueError(f"no gradient through {u.op}")
