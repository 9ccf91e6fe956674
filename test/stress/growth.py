"""Programs that grow with a number, each with a size that is real use and what it then prints."""

PRINT = "System.stdout.println"
# Assigned twice, so that nothing about it is known when the program is checked.
X = "int32 x = 0; x = 1;\n"
# An array's length differs from round to round, so a loop with this in it unrolls.
UNLIKE = "var unlike = heap int32[i % 2];"
ONES = "Tensor.ones<float32>([64])"


def lines(count, line):
    return "".join(line(i) + "\n" for i in range(count))


def source(text, printed):
    return {"main.oblea": text}, str(printed)


def statements(n):
    return source(X + "x += 2;\n" * n + f"{PRINT}(x);", 2 * n + 1)


def locals_(n):
    chain = lines(n, lambda i: f"String s{i + 1} = s{i}.substring(0);")
    return source(f'String s0 = "a";\n{chain}{PRINT}(s{n});', "a")


def functions(n):
    declared = lines(n, lambda i: f"int32 f{i}(int32 v) {{ return v + {i % 3}; }}")
    calls = lines(n, lambda i: f"x = f{i}(x);")
    return source(f"{declared}{X}{calls}{PRINT}(x);", 1 + sum(i % 3 for i in range(n)))


def classes(n):
    declared = lines(n, lambda i: f"class C{i}<T> {{ T v; T get() {{ return v; }} }}")
    uses = lines(n, lambda i: f"x += heap C{i}<int32>().get() + 1;")
    return source(f"{declared}{X}{uses}{PRINT}(x);", n + 1)


def scalar_terms(n):
    return source(f"{X}{PRINT}({' + '.join(['x'] * n)});", n)


def tensor_terms(transform):
    def program(n):
        body = " + ".join(f"t * {i % 7 + 2}" for i in range(n))
        text = f"{PRINT}({transform}((Tensor<float32> t) -> {body})({ONES}).get1(0));"
        return source(text, sum(i % 7 + 2 for i in range(n)))

    return program


def gradient_terms(n):
    body = " + ".join(f"(t * {i + 2}).sin() * 0" for i in range(n))
    text = f"{PRINT}(Grad((Tensor<float32> t) -> ({body} + t).sum())({ONES}).grads.get1(0));"
    return source(text, 1)


def numbers(n):
    items = ", ".join(f"{i % 1000}.5f" for i in range(n))
    return source(f"{PRINT}(Tensor.of([{items}]).max());", 999.5)


def strings(n):
    items = ", ".join(f'"w{i}"' for i in range(n))
    return source(f"String[] words = [{items}];\n{PRINT}(words[{n - 1}]);", f"w{n - 1}")


def unrolled(n):
    loop = f"for (int32 i = 0; i < {n}; i++) {{ {UNLIKE} t = t.matmul(w).relu() + 1; }}"
    call = "(Tensor.zeros<float32>([4, 4]), Tensor.eye<float32>(4))"
    jit = f"Jit((Tensor<float32> t, Tensor<float32> w) -> {{ {loop} return t.max(); }})"
    return source(f"{PRINT}({jit}{call});", n)


def recurrence(n):
    loop = f"for (int32 i = 0; i < {n}; i++) {{ {UNLIKE} v = v + Math.sin(v) * 0; }}"
    return source(f"{PRINT}(Grad((float64 v) -> {{ {loop} return v; }})(0.5).grads);", 1)


def leaves(n):
    fill = f"var ts = heap Tensor<float32>[{n}];\nfor (int32 i = 0; i < {n}; i++) ts[i] = {ONES};"
    body = "float32 s = 0; for (var t : a) s += (t * t).sum(); return s;"
    return source(
        f"{fill}\n{PRINT}(Grad((Tensor<float32>[] a) -> {{ {body} }})(ts).value);", 64 * n
    )


def table(n):
    text = f'import oblea.data.*;\n{PRINT}(Data.csv<int64>("table.csv").sumAxis(0).get1(1));'
    return {"main.oblea": text, "table.csv": "a,b\n" + "12345,1\n" * n}, str(n)


GROWTH = {
    "statements": (2000, statements),
    "local variables": (1000, locals_),
    "functions": (300, functions),
    "generic classes": (100, classes),
    "terms, scalar": (1900, scalar_terms),
    "terms, under Fuse": (500, tensor_terms("Fuse")),
    "terms, under Jit": (500, tensor_terms("Jit")),
    "terms, under Grad": (500, gradient_terms),
    "numbers in a literal": (100_000, numbers),
    "strings in a literal": (10_000, strings),
    "unrolled layers": (1000, unrolled),
    "unrolled steps of a gradient": (500, recurrence),
    "tensors in a gradient": (300, leaves),
    "rows of CSV": (100_000, table),
}
