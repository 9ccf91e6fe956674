"""Each directive fails a program that does not live up to it."""

import pytest
from expectations import check_program

PRINT = "System.stdout.println"


@pytest.mark.parametrize(
    "source",
    [
        f"{PRINT}(1);",
        f"{PRINT}(1.001); // expect: 1",
        f"{PRINT}(1234567891); // expect: 1234567890",
        f'{PRINT}("a 1"); // expect: b 1',
        f"{PRINT}(1); {PRINT}(2); // expect: 1",
        f"{PRINT}(1); // expect: 1\n// expect: 2",
        "assert false; // fails: INDEX",
        "assert false;\n// fails: ASSERT",
        "missing(); // fails: NAME",
        "assert false; // fails: ASSERT\n// says: not in the message",
        f"{PRINT}(1); // expect: 1\n// flags: --no-such-flag",
        f"{PRINT}(1); // expect: 1\n// same with: --emit=mlir",
    ],
)
def test_unmet_directive_fails(oblea, tmp_path, source):
    path = tmp_path / "main.oblea"
    path.write_text(source)
    with pytest.raises(AssertionError):
        check_program(oblea, path)
