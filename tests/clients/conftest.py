"""Fixtures that the suites share. `worker.py` says which texts mean what."""

import asyncio
from pathlib import Path

import httpx
import pytest

from rig.onit import CALLER_TOKENS, Onit
from rig.receiver import Receiver
from rig.wait import PATIENCE_SECONDS

SKILL = {"id": "shout", "name": "Shout", "description": "Repeats a text in capitals."}
CONFIG = {
    "callers": CALLER_TOKENS,
    "push": {"allow_private": True},
    "card": {"name": "Shouter", "skills": [SKILL]},
    "worker": {"command": ["python", "-I", "-S", Path(__file__).with_name("worker.py")]},
}


class Gate:
    """Keeps a task at work for exactly as long as a test needs."""

    def __init__(self, file):
        self.order, self.open = f"await {file}", file.touch


@pytest.fixture
def anyio_backend():
    return "asyncio"


@pytest.fixture
def onit(request, tmp_path):
    """The URL of a fresh onit. An indirect parameter holds variables to start it with."""
    with Onit(tmp_path) as onit:
        onit.environment |= getattr(request, "param", {})
        onit.start(**CONFIG)
        yield onit.url


@pytest.fixture
async def http():
    """As the SDKs make it, with their 5-second read timeout, but with a token."""
    headers = {"Authorization": f"Bearer {CALLER_TOKENS['ci']}"}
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
        receiver.url += "/hook"
        yield receiver
