"""What the level would deny waits for an approver."""

import json

import pytest

from harness.processes import command_lines
from harness.steps import Call, Say
from rig.wait import wait_for

ASKING = {"approvals": "operator", "reattach_seconds": 600, "max_attempts": 1}


def only(*agents):
    return pytest.mark.parametrize("agent", agents, indirect=True)


def test_a_command_waits_through_a_restart_and_runs_only_if_approved(onit, agent, model):
    approved, denied = onit.project / "approved", onit.project / "denied"
    model.script(
        agent.needing_approval(f"echo ran >>{approved}"),
        agent.needing_approval(f"echo ran >>{denied}"),
        Say("Done."),
    )
    onit.start(worker=ASKING)
    task = onit.send("Publish it.")
    first = onit.wait_for_approval(f"echo ran >>{approved}")

    onit.kill()
    onit.start()
    assert onit.wait_for_approval(str(approved)) == first
    assert not approved.exists()
    onit.decide("approve", first)
    onit.decide("deny", onit.wait_for_approval(str(denied)), "NOT-ON-FRIDAYS")

    assert task.outcome() == ("completed", "Done.")
    assert (approved.read_text(), denied.exists()) == ("ran\n", False)
    assert "NOT-ON-FRIDAYS" in model.turns[2].said
    assert onit.places_holding(f">>{approved}", task) == ["admin", "journal"]


def test_a_caller_approves_by_answering(onit, agent, model, project):
    model.script(agent.needing_approval(f"touch {project}/approved"), Say("Done."))
    onit.start(worker={"approvals": "caller"})
    task = onit.send("Publish it.")
    state, question = task.outcome()
    assert state == "input_required"
    assert f"touch {project}/approved" in question

    task.follow_up("approve")

    assert task.outcome() == ("completed", "Done.")
    assert (project / "approved").exists()
    assert len(model.turns) == 2


@only("claude", "codex")
@pytest.mark.parametrize("level", ["read-only", "edit"])
def test_nothing_leaves_the_sandbox_unasked(onit, agent, model, project, root, level):
    outside = root / "outside"
    outside.mkdir()
    (project / "try.sh").write_text(f"touch {outside}/ran")
    if agent.kind == "claude":
        rules = {"allow": ["Bash", "Bash(sh *)", "Edit", "Write"]}
        agent.settings.write_text(json.dumps({"permissions": rules}))
    model.script(
        agent.shell("sh try.sh"),
        agent.needing_approval("sh try.sh"),
        agent.needing_approval("for it in try.sh; do sh $it; done"),
        write(agent, outside / "written"),
        Say("Tried."),
    )
    asking = {"approvals": "operator", "approval_seconds": 1, "permissions": level}
    onit.start(worker=asking | {"sandbox": {"enabled": False}})

    task = onit.send("Try things.")

    assert task.outcome() == ("completed", "Tried.")
    assert list(outside.iterdir()) == []
    assert onit.log.count("denied by onit") >= 2


@only("claude", "codex")
def test_what_the_level_allows_asks_no_one(onit, agent, model, project):
    loop = "for name in a b; do touch $name; done"
    model.script(agent.shell(loop), write(agent, project / "c"), agent.outcome("complete", "Done."))
    onit.start(worker=ASKING)

    assert onit.send("Work.").outcome() == ("completed", "Done.")
    assert {it.name for it in project.glob("[abc]")} == {"a", "b", "c"}


@only("claude", "codex")
def test_an_edit_is_shown_whole_and_made_once_approved(onit, agent, model, project):
    model.script(write(agent, project / "notes.txt"), Say("Done."))
    onit.start(worker=ASKING | {"permissions": "read-only"})
    task = onit.send("Write it.")

    request = onit.wait_for_approval("NEW-TEXT")
    assert "notes.txt" in request["request"]
    assert not (project / "notes.txt").exists()
    onit.decide("approve", request)

    assert task.outcome() == ("completed", "Done.")
    assert (project / "notes.txt").read_text().strip() == "NEW-TEXT"


@only("hermes")
def test_a_request_outlasts_hermess_own_patience(onit, agent, model, project):
    call = agent.needing_approval(f"echo ran >>{project}/approved")
    model.script(call, call, Say("Done."))
    onit.start(worker=ASKING)
    task = onit.send("Publish it.")
    request = onit.wait_for_approval("approved")
    wait_for("Hermes to be paused", lambda: all("acp" not in it for it in command_lines().values()))

    onit.decide("approve", request)

    assert task.outcome() == ("completed", "Done.")
    assert (project / "approved").read_text() == "ran\n"
    assert "It is approved" in model.turns[1].said


def write(agent, path):
    if agent.kind == "codex":
        patch = f"*** Begin Patch\n*** Add File: {path}\n+NEW-TEXT\n*** End Patch"
        return agent.shell(f"apply_patch <<'EOF'\n{patch}\nEOF")
    if agent.kind == "claude":
        return Call("Write", {"file_path": str(path), "content": "NEW-TEXT"})
    return Call("write_file", {"path": str(path), "content": "NEW-TEXT"})
