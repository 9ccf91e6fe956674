"""Times the language server's answers while a file of 1,000 lines is being typed in."""

import json
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from typing import Any

URI = "untitled:bench"
ROUNDS = 21
PART = """\
class Layer# {
    Linear inner = heap Linear(8, 8, #);

    Tensor<float32> apply(Tensor<float32> x) { return inner.forward(x).gelu() + x; }
}

@Fuse
static Tensor<float32> scale#(Tensor<float32> t, float32 by) {
    var centred = t - t.mean(axis: -1, keepdims: true);
    return centred * by / (centred.square().mean() + 1e-5f).sqrt();
}

@Grad
static float32 loss#(Layer# layer, Tensor<float32> x, int32 steps) {
    for (int32 i = 0; i < steps; i++) {
        x = scale#(layer.apply(x), 0.5f);
    }
    return x[1:, :].logSoftmax().sum();
}

"""
PROGRAM = "import oblea.nn.*;\n" + "".join(PART.replace("#", str(n)) for n in range(50))


class Server:
    def __init__(self, command: str) -> None:
        self.process = subprocess.Popen(
            [command, "lsp"], stdin=subprocess.PIPE, stdout=subprocess.PIPE
        )

    def exchange(self, method: str, params: dict[str, Any], **more: int) -> tuple[float, Any]:
        """The milliseconds until the next message, and that."""
        assert self.process.stdin and self.process.stdout
        body = json.dumps({"jsonrpc": "2.0", "method": method, "params": params, **more}).encode()
        start = time.perf_counter()
        self.process.stdin.write(b"Content-Length: %d\r\n\r\n%s" % (len(body), body))
        self.process.stdin.flush()
        length = int(self.process.stdout.readline().split()[1])
        self.process.stdout.readline()
        answer = json.loads(self.process.stdout.read(length))
        return (time.perf_counter() - start) * 1e3, answer

    def show(self, text: str, errors: int) -> float:
        document = {"uri": URI, "text": text, "version": 0, "languageId": "oblea"}
        elapsed, answer = self.exchange("textDocument/didOpen", {"textDocument": document})
        assert len(answer["params"]["diagnostics"]) == errors, answer
        return elapsed

    def ask(self, question: str, line: int, character: int) -> float:
        params = {"textDocument": {"uri": URI}, "position": {"line": line, "character": character}}
        elapsed, answer = self.exchange(f"textDocument/{question}", params, id=1)
        assert answer["result"], answer
        return elapsed


def main() -> None:
    server = Server(sys.argv[1])
    server.exchange("initialize", {"capabilities": {}}, id=0)
    typing = PROGRAM.replace("t - t.mean(axis: -1, keepdims: true);", "t.", 1)
    cases: dict[str, Callable[[], float]] = {
        "Diagnostics": lambda: server.show(PROGRAM, 0),
        "Hover": lambda: server.ask("hover", 9, 10),
        "Diagnostics, with a syntax error": lambda: server.show(typing, 1),
        "Completion there": lambda: server.ask("completion", 9, 20),
    }
    print(f"| Answer | Median of {ROUNDS}, ms | Slowest |\n|---|--:|--:|")
    for name, case in cases.items():
        times = [case() for _ in range(ROUNDS)]
        print(f"| {name} | {statistics.median(times):.1f} | {max(times):.1f} |")
    server.process.kill()


if __name__ == "__main__":
    main()
