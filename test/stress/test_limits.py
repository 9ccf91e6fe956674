"""What `./dev stress` measures, as far as it is quick and needs no clock."""

import pytest

from stress.excess import EXCESS, problem_with
from stress.growth import GROWTH
from stress.measure import measure
from stress.soak import SOAKS


@pytest.mark.parametrize("name", EXCESS)
def test_excess_is_a_located_error_within_a_gibibyte(oblea_path, name):
    assert problem_with(name, measure(oblea_path, EXCESS[name][0]())) is None


@pytest.mark.parametrize("name", GROWTH)
def test_real_use_works(oblea_path, name):
    size, program = GROWTH[name]
    files, printed = program(size)
    run = measure(oblea_path, files)
    assert (run.code, run.stdout) == (0, printed + "\n"), run.stderr


def test_long_list_of_strings_keeps_each(run_source):
    for odd in ["", "a\\u001Fb"]:
        words = ", ".join([f'"{odd}"', *(f'"é{i}"' for i in range(1200)), '""'])
        shown = "w[0].length() + w[1200] + w[1201] + w.count()"
        text = f"() -> {{ String[] w = [{words}]; return {shown}; }}"
        result = run_source(f'var f = {text};\nSystem.stdout.println("{{}} {{}}", f(), Jit(f)());')
        assert result.stdout.split() == [f"{3 if odd else 0}é11991202"] * 2, result.stderr


@pytest.mark.parametrize("name", SOAKS)
def test_memory_stays_flat(oblea_path, name):
    count, program = SOAKS[name]
    short, long = (measure(oblea_path, program(n)[0]) for n in (count // 20, count // 5))
    assert (long.code, long.stdout) == (0, f"{count // 5}\n"), long.stderr
    assert long.peak_mib - short.peak_mib < 8
