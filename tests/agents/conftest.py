"""Fixtures. A test that uses `agent` or `onit` runs once for each agent, unless its file says:

pytestmark = pytest.mark.parametrize("agent", ["codex"], indirect=True)
"""

import socket
import threading

import pytest

from harness.agents import AGENTS
from harness.model import Model
from harness.onit import OnitWithAgent


def pytest_sessionstart():
    if [name for _, name in socket.if_nameindex()] != ["lo"]:
        pytest.exit("These tests must not reach a network: run scripts/test-agents.sh", 2)


@pytest.fixture
def root(tmp_path_factory):
    """Holds all of a test's files. The name is short because agents put sockets under it."""
    return tmp_path_factory.mktemp("t")


@pytest.fixture
def project(root):
    folder = root / "project"
    folder.mkdir()
    return folder


@pytest.fixture
def model():
    with Model() as model:
        threading.Thread(target=model.serve_forever, args=[0.05]).start()
        yield model
        model.shutdown()
    print(*model.requests, sep="\n")


@pytest.fixture(params=AGENTS)
def agent(request, root, model):
    return AGENTS[request.param](root / "home", model.url)


@pytest.fixture
def onit(root, project, agent):
    """Not yet started. Its log is shown if the test fails."""
    with OnitWithAgent(root, project, agent) as onit:
        yield onit
