import zlib

import numpy as np
import pytest

from oracle.program import Program


@pytest.fixture(autouse=True)
def quiet_ieee():
    """Infinities and NaN are results like any other here."""
    with np.errstate(all="ignore"):
        yield


@pytest.fixture
def rng(request):
    return np.random.default_rng(zlib.crc32(request.node.name.encode()))


@pytest.fixture
def program(run_source):
    return Program(run_source)
