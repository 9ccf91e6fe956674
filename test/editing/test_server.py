"""`oblea lsp`, through a real client."""

import asyncio
import itertools
import os
from pathlib import Path

import pytest
import pytest_lsp
from lsprotocol import types
from pygls.uris import to_fs_path

OBLEA = os.environ.get("OBLEA", str(Path(__file__).resolve().parents[2] / "build/bin/oblea"))
PROGRAM = """\
class Line {
    /// How steep it is.
    float32 slope = 2;
    private int32 secret;
    float32 at(float32 x) { return slope * x; }
}

/// Twice as much.
static Tensor<float32> twice(Tensor<float32> t, float32 more = 0) {
    var doubled = t * 2;
    return doubled + more;
}

static <E> Tensor<E> same(Tensor<E> given) { return given.copy(); }

var line = heap Line();
var data = Tensor.of([1.0f, 2]);
"""


class Editor:
    """In a text, `¦` marks the cursor. It counts in UTF-16, as most editors do."""

    def __init__(self, client, folder):
        self.client = client
        self.folder = folder
        self.versions = itertools.count(1)
        self.opened = set()

    def uri(self, name="main é.oblea"):
        return (self.folder / name).as_uri()

    async def published(self):
        waiting = self.client.wait_for_notification(types.TEXT_DOCUMENT_PUBLISH_DIAGNOSTICS)
        await asyncio.wait_for(waiting, 120)
        # Those of other documents precede this answer.
        await self.client.text_document_document_symbol_async(types.DocumentSymbolParams(self.file))

    async def type(self, text, name="main é.oblea"):
        uri, before = self.uri(name), text.partition("¦")[0]
        self.file = types.TextDocumentIdentifier(uri)
        units = len(before.rpartition("\n")[2].encode("utf-16-le")) // 2
        self.cursor = types.Position(before.count("\n"), units)
        text = text.replace("¦", "")
        if uri in self.opened:
            return await self.change(types.TextDocumentContentChangeWholeDocument(text))
        self.opened.add(uri)
        item = types.TextDocumentItem(uri, "oblea", next(self.versions), text)
        self.client.text_document_did_open(types.DidOpenTextDocumentParams(item))
        await self.published()
        return list(self.client.diagnostics[uri])

    async def change(self, change):
        file = types.VersionedTextDocumentIdentifier(next(self.versions), self.file.uri)
        self.client.text_document_did_change(types.DidChangeTextDocumentParams(file, [change]))
        await self.published()
        return list(self.client.diagnostics[self.file.uri])

    async def hover(self, text):
        await self.type(text)
        found = await self.client.text_document_hover_async(
            types.HoverParams(self.file, self.cursor)
        )
        return found and found.contents.value

    async def definition(self, text):
        await self.type(text)
        params = types.DefinitionParams(self.file, self.cursor)
        return await self.client.text_document_definition_async(params)

    async def completions(self, text):
        await self.type(text)
        params = types.CompletionParams(self.file, self.cursor)
        return {
            each.label for each in (await self.client.text_document_completion_async(params)).items
        }

    async def parameter(self, text):
        """The heading of the call at the cursor, and the parameter there."""
        await self.type(text)
        params = types.SignatureHelpParams(self.file, self.cursor)
        found = await self.client.text_document_signature_help_async(params)
        signature = found.signatures[found.active_signature]
        return signature.label, signature.label[
            slice(*signature.parameters[found.active_parameter].label)
        ]


@pytest_lsp.fixture(config=pytest_lsp.ClientServerConfig([OBLEA, "lsp"], server_env=os.environ))
async def client(lsp_client: pytest_lsp.LanguageClient):
    capabilities = pytest_lsp.client_capabilities("visual-studio-code")
    await lsp_client.initialize_session(types.InitializeParams(capabilities=capabilities))
    yield
    await lsp_client.shutdown_session()


@pytest.fixture
def editor(client, tmp_path):
    return Editor(client, tmp_path)


def where(found):
    return found.range.start.line, found.range.start.character, found.range.end.character


def codes(diagnostics):
    return [
        (each.code.removeprefix("CAJETA_ERROR_"), each.range.start.line) for each in diagnostics
    ]


async def test_diagnostics_follow_the_typing(editor):
    assert await editor.type(PROGRAM) == []
    fused = "@Fuse static Tensor<float32> f(Tensor<float32> t) { return t @ t; }"
    assert codes(await editor.type(fused)) == [("TRANSFORM_NOT_FUSIBLE", 0)]
    place = types.Range(types.Position(0, 61), types.Position(0, 62))
    assert await editor.change(types.TextDocumentContentChangePartial(place, "*")) == []


@pytest.mark.parametrize("start", ["", "\ufeff", "\r\n", "\r"])
async def test_columns_are_the_clients(editor, start):
    (error,) = await editor.type(start + 'var s = "😀é"; nowhere;')
    line, shift = ("\r" in start, start == "\ufeff")
    assert where(error) == (line, 15 + shift, 22 + shift)
    place = types.Range(error.range.start, error.range.end)
    assert await editor.change(types.TextDocumentContentChangePartial(place, "s.length()")) == []


async def test_a_syntax_error_hides_no_other_error_and_causes_none(editor):
    text = (
        "static int32 f() { var a = 1 +* 2; return a; }\n"
        "static int32 g() { return true; }\n"
        "var b = ) 3;\n"
        "var c = b + f();\n"
    )
    assert codes(await editor.type(text)) == [("SYNTAX", 0), ("TYPE", 1), ("SYNTAX", 2)]


@pytest.mark.parametrize(
    "damage", ["", "var broken = (1 +;\n", "static void open() {\n", 'x = "a\n;']
)
@pytest.mark.parametrize(
    ("old", "new", "shown"),
    [
        ("return doubled", "return dou¦bled", "Tensor<float32> doubled"),
        ("return slope", "return slope¦", "float32 slope\n```\nHow steep it is."),
        ("given.copy", "given.¦copy", "Tensor<E> copy(Tensor<E> t)"),
    ],
)
async def test_hover_gives_the_type_and_the_comment(editor, damage, old, new, shown):
    text = PROGRAM.replace(old, new).replace("/// Twice", damage + "/// Twice")
    assert shown in await editor.hover(text)


async def test_hover_knows_the_library_and_the_transforms(editor):
    shown = await editor.hover(PROGRAM + "data.ma¦x();")
    assert "E max(Tensor<E> t)" in shown
    assert "Here it gives `float32`" in shown
    assert "Ties split the gradient evenly" in shown
    assert "as one kernel" in await editor.hover(PROGRAM + "Fu¦se(twice);")
    assert await editor.hover(PROGRAM + "// da¦ta") is None


@pytest.mark.parametrize(
    ("typed", "some", "none"),
    [
        ("line.¦", {"slope", "at"}, {"secret", "sum"}),
        ("twice(data).so¦\nvar later = 1;", {"softmax", "sort"}, {"zeros", "at"}),
        ("twice(Tensor.¦", {"zeros", "sum"}, {"stretched"}),
        ("var z = data\n    .exp()\n    .¦", {"softmax"}, set()),
        ("System.stdout.¦", {"println"}, {"args"}),
        ("if (Math.¦) {}", {"PI", "sqrt"}, set()),
        (
            "¦\nvar later = 1;",
            {"line", "twice", "Line", "Linalg", "for"},
            {"later", "doubled", "Prim"},
        ),
        ("static void f(int32 n) {\n for (int32 i = 0; i < n; i++) {\n ¦", {"i", "n"}, {"line"}),
        ("static void f(Line l) {\n  l.¦\n}", {"slope"}, set()),
        ("@¦", {"Fuse", "NoGrad"}, {"line"}),
        ("// ¦", set(), {"line"}),
    ],
)
async def test_completion(editor, typed, some, none):
    found = await editor.completions(PROGRAM + typed)
    assert some <= found
    assert not none & found


@pytest.mark.parametrize(
    ("typed", "name", "parameter"),
    [
        ("twice(¦", "twice", "Tensor<float32> t"),
        ("twice(twice(data, 1), ¦);", "twice", "float32 more = 0"),
        ("twice(Tensor.of([1.0f, 2]), more: 1¦);", "twice", "float32 more = 0"),
        ("twice(data[0, ¦]);", "twice", "Tensor<float32> t"),
        ("data.softmax(¦)", "softmax", "int64 axis = -1"),
        ("line.at(¦\nline.at(1);", "at", "float32 x"),
        ("same<float32>(¦", "same", "Tensor<E> given"),
    ],
)
async def test_signature_help(editor, typed, name, parameter):
    heading, active = await editor.parameter(PROGRAM + typed)
    assert f" {name}(" in heading
    assert active == parameter


async def test_definitions_in_the_file_and_in_the_library(editor):
    assert where(await editor.definition(PROGRAM + "line.a¦t(1);")) == (4, 12, 14)
    assert where(await editor.definition(PROGRAM + "Jit(t -> t + da¦ta)(data);")) == (16, 4, 8)
    assert where(await editor.definition(PROGRAM + "¦Line other;")) == (0, 6, 10)
    found = await editor.definition(PROGRAM + "data.soft¦max();")
    line, first, last = where(found)
    assert Path(to_fs_path(found.uri)).read_text().splitlines()[line][first:last] == "softmax"


async def test_an_import_is_read_from_its_buffer_before_the_disk(editor, tmp_path):
    (tmp_path / "lib").mkdir()
    (tmp_path / "lib/Tools.oblea").write_text("package lib;\nstatic int32 one() { return 1; }\n")
    found = await editor.definition("import lib.Tools;\non¦e();")
    assert (found.uri, where(found)) == (editor.uri("lib/Tools.oblea"), (1, 13, 16))
    await editor.type("package lib;\nstatic int32 two() { return true; }", "lib/Tools.oblea")
    assert sorted(codes(editor.client.diagnostics[editor.uri()])) == [("NAME", 1), ("TYPE", 0)]


async def test_symbols(editor):
    await editor.type(PROGRAM + "var = ;")
    params = types.DocumentSymbolParams(editor.file)
    found = await editor.client.text_document_document_symbol_async(params)
    assert [each.name for each in found] == ["Line", "twice", "same", "line", "data"]
    assert [each.name for each in found[0].children] == ["slope", "secret", "at"]
    assert (found[1].range.start.line, found[1].range.end.line) == (8, 11)


async def test_formatting(editor):
    async def edits(text):
        await editor.type(text)
        params = types.DocumentFormattingParams(editor.file, types.FormattingOptions(4, True))
        return await editor.client.text_document_formatting_async(params)

    (edit,) = await edits('a=1;\nb="😀";')
    assert (edit.new_text, edit.range.end) == ('a = 1;\nb = "😀";\n', types.Position(1, 7))
    assert not await edits(edit.new_text)
    assert await edits("a=(1;") is None
