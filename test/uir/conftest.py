import pytest


@pytest.fixture
def run_uir(oblea, tmp_path):
    """`run_uir(text, *flags)` runs main.uir in a folder of its own. ` ; ` separates lines too."""

    def run(text, *flags, command="run"):
        data = text if isinstance(text, bytes) else text.replace(" ; ", "\n").encode()
        (tmp_path / "main.uir").write_bytes(data)
        return oblea(command, *flags, "main.uir", cwd=tmp_path)

    return run
