import oblea
import pytest


@pytest.fixture(params=[1, 2, 3])
def threads(request):
    before = oblea.threads()
    oblea.set_threads(request.param)
    yield
    oblea.set_threads(before)
