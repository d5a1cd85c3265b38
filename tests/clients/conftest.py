"""Fixtures that both suites share. `rig/worker.py` says which texts mean what."""

import asyncio
import threading

import httpx
import pytest

from rig.gate import Gate
from rig.onit import CONFIG, TOKENS, serving
from rig.receiver import Receiver
from rig.wait import PATIENCE_SECONDS


@pytest.fixture
def anyio_backend():
    return "asyncio"


@pytest.fixture
def onit(request, tmp_path):
    """The URL of a fresh onit. An indirect parameter holds variables to start it with."""
    with serving(CONFIG, tmp_path, **getattr(request, "param", {})) as url:
        yield url


@pytest.fixture
async def http():
    """As the SDKs make it, with their 5-second read timeout, but with a token."""
    headers = {"Authorization": f"Bearer {TOKENS['ci']}"}
    # No test uses TLS, and loading certificates takes longer than most of them.
    async with httpx.AsyncClient(headers=headers, verify=False) as http:
        # Keep-alives defeat that timeout, so a task that never ends would hang its test.
        deadline = asyncio.get_running_loop().call_later(
            PATIENCE_SECONDS, lambda: asyncio.ensure_future(http.aclose())
        )
        yield http
        deadline.cancel()


@pytest.fixture
def gate(tmp_path):
    return Gate(tmp_path / "gate")


@pytest.fixture
def receiver():
    with Receiver() as receiver:
        threading.Thread(target=receiver.serve_forever, args=[0.02]).start()
        yield receiver
        receiver.shutdown()
