"""An agent that says that it is done, and is not."""

import base64
import json

import pytest

from harness.steps import Say
from rig.git import create_repository, git
from rig.wait import wait_for

TEST = '[ "$(cat answer)" = 42 ] || { echo "WRONG-$(cat answer)"; exit 1; }\n'
BRANCH = ("branch", "--list", "onit/*", "--format=%(refname:short)")


@pytest.fixture
def origin(onit, root):
    create_repository(onit.project, {"answer": "42\n", "test.sh": TEST})
    git(root, "clone", "--bare", onit.project, root / "origin")
    git(onit.project, "remote", "add", "origin", root / "origin")
    return root / "origin"


def checking(line="sh test.sh", rounds=2, **more):
    return {
        "git": {"base": "origin/main", "push": "origin", "patch": True},
        "check": {"command": ["sh", "-c", line], "rounds": rounds},
    } | more


def test_a_false_claim_is_mended_and_the_checked_commit_is_pushed(onit, agent, model, origin):
    onit.start(worker=checking(f"! env | grep -q _API_KEY && ! ls {agent.settings} && sh test.sh"))
    model.script(
        agent.shell("echo 41 >answer; echo new >feature"),
        agent.onit_tool("complete", text="All tests pass."),
        Say("Done."),
        agent.shell("echo 42 >answer"),
        agent.onit_tool("complete", text="Mended."),
        Say("Done."),
    )

    state, answer = onit.send("Add the feature.").outcome()

    assert (state, answer.splitlines()[0]) == ("completed", "Mended.")
    assert "sh test.sh" in json.dumps(model.turns[0].body)
    assert "WRONG-41" in model.turns[3].said
    assert "All tests pass." in json.dumps(model.turns[3].body)
    pushed = git(origin, "rev-parse", git(origin, *BRANCH))
    assert f"onit: Commit {pushed[:12]} passed" in answer
    assert git(origin, "diff", "--name-only", "main", pushed) == "feature"


def test_a_claim_that_stays_false_fails_with_its_patch(onit, agent, model, origin):
    onit.start(worker=checking(rounds=1))
    model.script(agent.shell("echo 41 >answer"), Say("All tests pass."), Say("They really do."))

    task = onit.send("Change it.")

    state, answer = task.outcome()
    assert (state, git(origin, *BRANCH)) == ("failed", "")
    assert "failed the check" in answer
    assert "WRONG" not in answer
    assert b"-42\n+41\n" in base64.b64decode(task.read()["artifacts"][0]["parts"][0]["raw"])


def test_a_crash_during_the_check_does_not_run_the_agent_again(onit, agent, model, origin, root):
    signs = root / "signs"
    signs.mkdir()
    hangs_once = f"if mkdir {signs}/began; then sleep 600; fi; sh test.sh"
    onit.start(worker=checking(hangs_once, sandbox={"write": [str(signs)]}))
    model.script(agent.shell("echo new >feature"), Say("Added."))
    task = onit.send("Add the feature.")
    wait_for("the check", (signs / "began").exists)

    onit.kill()
    onit.start()

    assert task.outcome()[0] == "completed"
    assert len(model.turns) == 2
    assert git(origin, "show", f"{git(origin, *BRANCH)}:feature") == "new"


@pytest.mark.parametrize("agent", ["claude"], indirect=True)
def test_a_stop_hook_overrules_complete(onit, agent, model):
    guard = "[ -e mended ] || { echo NOT-YET >&2; exit 2; }"
    hooks = {"Stop": [{"hooks": [{"type": "command", "command": guard}]}]}
    agent.settings.parent.mkdir(exist_ok=True)
    agent.settings.write_text(json.dumps({"hooks": hooks}))
    onit.start()
    model.script(
        agent.onit_tool("complete", text="Too early."),
        Say("Done."),
        # Longer than an agent that has finished is given to exit.
        agent.shell("sleep 7; touch mended"),
        Say("Mended now."),
    )

    assert onit.send("Mend it.").outcome() == ("completed", "Mended now.")
    assert "NOT-YET" in json.dumps(model.turns[2].body)
    assert (onit.project / "mended").exists()
