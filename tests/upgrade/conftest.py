from contextlib import ExitStack

import pytest

from .embedded import Embedded
from .inkbox import Inkbox
from .onit import Onit
from .pushes import Pushes
from .scene import Scene
from .wire import serving


@pytest.fixture
def onit(tmp_path):
    with Onit(tmp_path / "onit") as onit:
        yield onit


@pytest.fixture(params=["embedded", "inkbox"])
def authority(request, onit):
    with ExitStack() as stack:
        if request.param == "embedded":
            yield Embedded(onit)
        else:
            inkbox = Inkbox(onit)
            inkbox.settings["authority.base_url"] = stack.enter_context(serving(inkbox.answer))
            yield inkbox


@pytest.fixture
def pushes(authority):
    """Only the embedded inbox has push configs."""
    pushes = Pushes()
    with serving(pushes.answer) as pushes.url:
        yield pushes if isinstance(authority, Embedded) else None


@pytest.fixture
def scene(tmp_path, onit, authority):
    with Onit(tmp_path / "peer") as peer:
        yield Scene(onit, authority, peer)
