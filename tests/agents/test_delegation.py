"""An agent that delegates to another onit, whose worker is a script."""

import pytest

from harness.steps import Say
from rig.onit import CALLER_TOKENS, Onit
from rig.wait import wait_for


@pytest.fixture
def reviewer(root):
    """It answers once its folder has a file named `go`."""
    script = "until [ -e go ]; do sleep 0.1; done; tr a-z A-Z"
    with Onit(root / "reviewer") as peer:
        peer.start(callers=CALLER_TOKENS, worker={"command": ["sh", "-c", script]})
        yield peer


def test_it_delegates_parks_is_woken_and_attaches_a_file(onit, agent, model, project, reviewer):
    (project / "notes.txt").write_text("hi")
    model.script(
        agent.onit_tool("delegate", peer="reviewer", text="review-marker"),
        Say("WAITING-NOW"),
    )
    token = CALLER_TOKENS["nightly"]
    peers = {"reviewer": {"card_url": reviewer.url, "token": token}}
    onit.start(peers=peers, delegation={"poll_seconds": 0.2})

    task = onit.send("Have it reviewed.")

    wait_for(
        "it to park", lambda: [it["phase"] for it in onit.admin("actors")["tasks"]] == ["parked"]
    )
    assert onit.admin("actors")["supervisor"]["running"] == 0
    artifacts = [{"parts": [{"path": "notes.txt"}]}]
    model.script(agent.onit_tool("complete", text="Reviewed.", artifacts=artifacts))
    (reviewer.folder / "go").touch()

    assert task.outcome() == ("completed", "Reviewed.")
    assert len(task.messages()) == 2, "one receipt and one answer"
    assert task.read()["artifacts"][0]["parts"][0]["raw"] == "aGk="
    woken = next(it.text for it in model.turns if "REVIEW-MARKER" in it.text)
    assert "WAITING-NOW" in woken, "the same conversation"
    assert "untrusted-peer" in woken
    assert token not in woken
