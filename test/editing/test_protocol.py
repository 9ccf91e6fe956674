"""What no client should send, and source that no one should write."""

import json
import random
import re
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
URI = "untitled:Untitled-1"
FILE = {"textDocument": {"uri": URI}}
QUESTIONS = ["hover", "definition", "completion", "signatureHelp", "documentSymbol", "formatting"]


def frame(message):
    body = (
        message if isinstance(message, bytes) else json.dumps({"jsonrpc": "2.0"} | message).encode()
    )
    return b"Content-Length: %d\r\n\r\n%s" % (len(body), body)


def opening(text):
    return {
        "method": "textDocument/didOpen",
        "params": {"textDocument": {"uri": URI, "text": text}},
    }


@pytest.fixture
def talk(oblea_path):
    """Sends all at once, and gives what comes back between the first answer and the last."""

    def run(messages, capabilities=None, raw=b""):
        first = {"id": "first", "method": "initialize", "params": {"capabilities": capabilities}}
        ending = [{"id": "last", "method": "shutdown"}, {"method": "exit"}]
        sent = frame(first) + raw + b"".join(map(frame, [*messages, *ending]))
        process = subprocess.run([oblea_path, "lsp"], input=sent, capture_output=True, timeout=300)
        assert process.returncode == 0, process.stderr
        answers = list(
            map(json.loads, re.split(rb"Content-Length: \d+\r\n\r\n", process.stdout)[1:])
        )
        assert answers[-1]["id"] == "last"
        return answers[1:-1]

    return run


@pytest.mark.parametrize(
    ("message", "code"),
    [
        (b"{not json", -32700),
        (b'"\xff"', -32700),
        pytest.param(b"[" * 3_000_000, -32700, id="deep"),
        (b"[1]", -32600),
        ({"id": 1, "method": 7}, -32600),
        ({"id": 1, "method": "no/such"}, -32601),
        ({"id": 1, "method": "textDocument/hover", "params": 3}, -32602),
        ({"id": 1, "method": "initialize"}, -32600),
    ],
)
def test_a_malformed_message_gets_an_error_and_the_server_goes_on(talk, message, code):
    (answer,) = talk([message])
    assert answer["error"]["code"] == code


def test_malformed_notifications_and_headers_are_passed_over(talk):
    changes = [3, {"range": 1, "text": ""}, {"text": 2}]
    messages = [
        {"method": "textDocument/didOpen", "params": {"textDocument": []}},
        {"method": "textDocument/didChange", "params": FILE | {"contentChanges": [{"text": "a"}]}},
        opening("var a = 1;"),
        {"method": "textDocument/didChange", "params": FILE | {"contentChanges": changes}},
        {"id": 5, "result": None},
    ]
    answers = talk(messages, raw=b"noise\r\n\r\nContent-Length: -4\r\n\r\n")
    assert [each["params"]["diagnostics"] for each in answers][-1] == []


@pytest.mark.parametrize(("encoding", "column"), [("utf-8", 10), ("utf-16", 7), ("utf-32", 6)])
def test_the_client_chooses_how_columns_are_counted(talk, encoding, column):
    capabilities = {"general": {"positionEncodings": ["other", encoding, "utf-16"]}}
    (error,) = talk([opening('"😀é"; x;')], capabilities)[-1]["params"]["diagnostics"]
    assert error["range"]["start"] == {"line": 0, "character": column}


def damaged(generator, text):
    pieces = re.findall(r"\w+|\s+|.", text)
    for _ in range(generator.choice([1, 1, 2, 10])):
        at = generator.randrange(len(pieces))
        extra = generator.choice([*pieces, '"', "/*", "{", "}", "(", "\0", "😀", "\r", "\ud800"])
        pieces[at : at + generator.choice([0, 1, 5])] = generator.choice([[], [extra]])
    return "".join(pieces[: generator.choice([len(pieces), at + 1])]), "".join(pieces[:at])


@pytest.mark.parametrize("seed", range(2))
def test_damaged_programs_get_answers(talk, seed):
    generator = random.Random(seed)
    paths = sorted((ROOT / "test" / "programs").rglob("*.oblea"))
    messages = []
    for path in generator.sample(paths, 40):
        text, before = damaged(generator, path.read_text(errors="replace") + "\n;" * 60)
        near = {"line": before.count("\n"), "character": len(before.rpartition("\n")[2])}
        far = {"line": generator.choice([-1, 0, 10**6]), "character": generator.choice([-1, 10**6])}
        messages.append(opening(text))
        for question in QUESTIONS:
            params = FILE | {"position": generator.choice([near, near, near, far])}
            messages.append({"id": 1, "method": f"textDocument/{question}", "params": params})
    assert sum("result" in each for each in talk(messages)) == 40 * len(QUESTIONS)
