"""Fixtures. A test runs once for each release, unless `releases.since` marks it."""

from contextlib import closing
from functools import partial

import pytest

from rig.inkbox import StandIn
from rig.onit import CALLER_TOKENS, Onit
from rig.wire import free_address

from .embedded import Embedded
from .inkbox import Inkbox
from .pushes import Pushes
from .releases import RELEASES
from .scene import Scene
from .task import Task
from .turns import Turns


@pytest.fixture(params=RELEASES)
def release(request):
    return request.param


@pytest.fixture
def root(tmp_path_factory):
    """Holds all of a test's files."""
    return tmp_path_factory.mktemp("t")


@pytest.fixture
def onit(root, release):
    """Not yet started. The released binary serves it until `migration.upgrade`."""
    with Onit(root / "onit") as onit:
        onit.binary = RELEASES[release]
        yield onit


@pytest.fixture(params=["embedded", "inkbox"])
def authority(request, root, onit):
    if request.param == "embedded":
        onit.configure(callers=CALLER_TOKENS)
        yield Embedded(onit)
    else:
        with StandIn(root) as stand_in:
            onit.configure(authority=stand_in.authority)
            yield Inkbox(onit, stand_in)


@pytest.fixture
def pushes(authority):
    """Only the embedded inbox has push configs."""
    pushes = Pushes()
    with pushes.receiver:
        yield pushes if isinstance(authority, Embedded) else None


@pytest.fixture
def peer(root, onit):
    """Not yet started. It stays with the released binary, and is `onit`'s peer `reviewer`."""
    address = free_address()
    card_url = f"http://{address}/.well-known/agent-card.json"
    onit.configure(peers={"reviewer": {"card_url": card_url, "token": CALLER_TOKENS["ci"]}})
    with Onit(root / "peer") as peer:
        peer.binary = onit.binary
        peer.configure(server={"listen": address}, callers=CALLER_TOKENS)
        yield peer


@pytest.fixture
def scene(onit, authority, peer):
    return Scene(onit, authority, peer)


@pytest.fixture
def turns(root, onit):
    """Gives onit the worker that runs a task's text as shell code."""
    with closing(Turns(root)) as turns:
        onit.configure(worker={"command": turns.command}, authority={"retry_seconds": 0.1})
        yield turns
        # First, or it would start again the turns that closing ends.
        onit.kill()


@pytest.fixture
def send(onit, authority):
    return partial(Task, onit, authority)
