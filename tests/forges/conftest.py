"""Fixtures. A test that uses `team` or `onit` runs once for each forge."""

import socket
import sys
import threading

import pytest

from forge.gitea import Gitea
from forge.github import GitHub
from forge.relay import Relay
from forge.team import Team
from harness.model import Model
from rig.git import git
from rig.onit import CALLER_TOKENS, Onit
from rig.wait import wait_for

# It keeps its input in `runs`, and runs the last line that begins with `$ `. Without one it mends.
WORKER = f"""
run=$HOME/runs/$ONIT_TASK_ID.$(date +%s%N); cat >"$run"
call() {{ {sys.executable} -c 'import os, sys, urllib.request as r
r.urlopen(r.Request(os.environ["ONIT_TURN_URL"] + "/" + sys.argv[1], sys.argv[2].encode(),
    {{"authorization": "Bearer " + os.environ["ONIT_TURN_TOKEN"]}}))' "$1" "$2"; }}
ask() {{ call outcome '{{"intent": "ask_caller", "text": "'"$1"'"}}'; }}
hold() {{ while [ ! -e "$HOME/released" ]; do sleep 0.05; done; }}
line=$(sed -n 's/^\\$ //p' "$run" | tail -n 1)
eval "${{line:-echo $ONIT_TASK_ID >>work; echo Done.}}"
"""


def pytest_sessionstart():
    if [name for _, name in socket.if_nameindex()] != ["lo"]:
        pytest.exit("These tests must not reach a network: run scripts/test-forges.sh", 2)


@pytest.fixture(scope="session")
def gitea(tmp_path_factory):
    with Gitea(tmp_path_factory.mktemp("gitea")) as gitea:
        yield gitea


@pytest.fixture
def root(tmp_path_factory):
    return tmp_path_factory.mktemp("t")


@pytest.fixture(params=["gitea", "github"])
def forge(request, root):
    if request.param == "gitea":
        yield request.getfixturevalue("gitea")
        return
    with GitHub(root / "github") as github:
        yield github
        github.shutdown()
    assert not github.faults, github.faults[0]


@pytest.fixture
def team(forge, root):
    return Team(forge, root / "theirs")


@pytest.fixture
def relay(forge):
    with Relay(forge.url) as relay:
        yield relay
        relay.shutdown()


@pytest.fixture
def project(team, root):
    """The served clone. Its own remote is out of reach."""
    git(root, "clone", "--quiet", team.git_url("alice"), "project")
    git(root / "project", "remote", "set-url", "origin", "git@nowhere.invalid:x/y.git")
    return root / "project"


@pytest.fixture
def table(team, relay):
    """onit's `[worker.forge]`."""
    login = {"repository": team.name, "token": team.forge.tokens["onit"]}
    return {"kind": team.forge.kind, "url": relay.url, "poll_seconds": 0.3} | login


class OnitOnForge(Onit):
    def runs(self):
        """What each run of the worker was given, in order."""
        files = sorted((self.folder / "runs").iterdir(), key=lambda it: it.suffix)
        return [it.read_text() for it in files]

    def release(self):
        (self.folder / "released").touch()

    def forge_status(self):
        return self.admin("actors")["forges"][0]

    def wait_for_polls(self, count=2):
        """All that was said before has been read by then."""
        for _ in range(count):
            last = self.forge_status()["polled_at"]
            wait_for("a poll", lambda last=last: self.forge_status()["polled_at"] != last)

    def wait_until_idle(self):
        self.wait_for_polls()
        wait_for("its requests to end", lambda: self.forge_status()["open_requests"] == 0)


@pytest.fixture
def onit(root, project, table):
    """Not yet started."""
    with OnitOnForge(root / "state") as onit:
        (onit.folder / "runs").mkdir()
        worker = {"command": ["sh", "-c", WORKER], "directory": project, "forge": table}
        onit.configure(worker=worker, callers=CALLER_TOKENS, authority={"retry_seconds": 0.2})
        yield onit


@pytest.fixture
def model():
    with Model() as model:
        threading.Thread(target=model.serve_forever, args=[0.05]).start()
        yield model
        model.shutdown()
