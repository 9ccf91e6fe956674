"""Arguments, as text that the readers in `PRELUDE` turn back into exactly the same values.

Text keeps the generated programs short, however many cases they hold.
"""

from dataclasses import dataclass

import numpy as np

from oracle.elements import BOOLEAN, ELEMENTS, FLOATS, INT64

LAYOUTS = ("dense", "transposed", "sliced", "strided", "broadcast", "broadcastLast")

SHARED = """
static int64[] readInts(String text) {
    String[] words = text.split(" ");
    int64[] values = heap int64[words.count() - 1];
    for (int64 i = 0; i < values.count(); i++) values[i] = int64.parse(words[i + 1]);
    return values;
}

static <E> Tensor<E> viewOf(Tensor<E> stored, String layout, int64[] shape) {
    if (layout == "transposed") return stored.transpose();
    if (layout == "sliced") return stored.slice(-1, 1, -2);
    if (layout == "strided") return stored.index(-1, 1);
    return layout == "dense" ? stored : stored.broadcastTo(shape);
}

static float64 scrambled(int64 position, int64 seed) {
    int64 at = position + 1000003 * seed;
    return (float64) (at * at % 2147483647 * at % 2147483647 * 48271 % 2147483647) / 536870912 - 2;
}

static void show(int64[] values) { System.stdout.println("int64;array;{}", values); }
"""

PER_ELEMENT = """
static ELEMENT read_ELEMENT(String word) { return PARSE; }

static Tensor<ELEMENT> readTensor_ELEMENT(String text) {
    String[] parts = text.split(";");
    String[] words = parts[3].split(" ");
    int64[] shape = readInts(parts[2]);
    int64 size = 1;
    for (int64 extent : shape) size *= extent;
    ELEMENT[] data = heap ELEMENT[size];
    if (words[0] == "seed") {
        int64 seed = int64.parse(words[1]);
        for (int64 i = 0; i < size; i++) data[i] = SEEDED;
    } else {
        for (int64 i = 0; i < size; i++) data[i] = read_ELEMENT(words[i + 1]);
    }
    return viewOf(Tensor.of(data, shape), parts[0], readInts(parts[1]));
}

static void show(ELEMENT value) { System.stdout.println("ELEMENT;scalar;FORMAT", value); }

static void show(Tensor<ELEMENT> t) {
    System.stdout.print("ELEMENT;{};", t.shape());
    for (int64 i = 0; i < t.size(); i++) System.stdout.print(" FORMAT", t.flatGet(i));
    System.stdout.println();
}
"""


def functions_for(element):
    source = "float64" if element in FLOATS else "int64"
    parse, seeded = f"(ELEMENT) {source}.parse(word)", "(ELEMENT) scrambled(i, seed)"
    if element is BOOLEAN:
        parse, seeded = 'word == "1"', "scrambled(i, seed) > 0"
    text = PER_ELEMENT.replace("PARSE", parse).replace("SEEDED", seeded)
    text = text.replace("FORMAT", "{:.17g}" if element in FLOATS else "{}")
    return text.replace("ELEMENT", element.name)


PRELUDE = SHARED + "".join(map(functions_for, ELEMENTS))


@dataclass(frozen=True)
class Operand:
    reader: str
    text: str
    value: object
    description: str


def words(values):
    values = np.asarray(values)
    plain = values.astype(np.int64) if values.dtype == bool else values
    return " ".join(["of", *map(repr, plain.ravel().tolist())])


def ints(values):
    return Operand("readInts", words(np.array(values, np.int64)), tuple(values), str(list(values)))


def scalar(element, value):
    value = element.round(value)
    return Operand(f"read_{element.name}", words(value)[3:], value, f"({element.name}) {value}")


def operand(value):
    """Takes Python's own booleans, integers and tuples as boolean, int64 and int64[]."""
    if isinstance(value, Operand):
        return value
    if isinstance(value, tuple):
        return ints(value)
    return scalar(BOOLEAN if isinstance(value, bool) else INT64, value)


def tensor(element, values, layout="dense"):
    """A view with that layout. A broadcast one repeats the first of the values along its axis."""
    stored = values = element.round(values)
    if values.ndim == 0 and layout != "strided":
        layout = "dense"
    # What lies between the view's elements spoils any result that reads it.
    spoiler = element.round(np.nan if element in FLOATS else 113)
    if layout == "transposed":
        stored = values.T
    elif layout == "sliced":
        stored = np.full((*values.shape[:-1], values.shape[-1] + 3), spoiler)
        stored[..., 1:-2] = values
    elif layout == "strided":
        stored = np.stack([np.full(values.shape, spoiler), values], -1)
    elif layout != "dense":
        stored = values[:1] if layout == "broadcast" else values[..., :1]
        values = np.broadcast_to(stored, values.shape)
    text = ";".join([layout, ints(values.shape).text, ints(stored.shape).text, words(stored)])
    description = f"{layout} {element.name}{list(values.shape)}"
    return Operand(f"readTensor_{element.name}", text, values, description)


def seeded(element, shape, seed):
    """Floats in [-2, 2) that both sides compute, for tensors too long to write out."""
    prime = 2**31 - 1
    at = np.arange(np.prod(shape, dtype=int)).reshape(shape) + 1000003 * seed
    values = element.round(at * at % prime * at % prime * 48271 % prime / 2**29 - 2)
    text = ";".join(["dense", ints(shape).text, ints(shape).text, f"seed {seed}"])
    return Operand(f"readTensor_{element.name}", text, values, f"{element.name}{list(shape)}")
