"""A test that uses `client` or `streamer` runs once for each binding."""

import pytest

from current.calls import BINDINGS, connect


@pytest.fixture(params=BINDINGS)
def binding(request):
    return request.param


@pytest.fixture
async def client(onit, http, binding):
    return await connect(onit, http, binding, streaming=False)


@pytest.fixture
async def streamer(onit, http, binding):
    return await connect(onit, http, binding, streaming=True)
