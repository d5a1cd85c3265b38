"""A turn goes on through a restart of onit, takes a follow-up, and has its cost counted."""

import base64
import re

import pytest

from harness.processes import command_lines
from harness.steps import Hold, Say
from rig.wait import wait_for

WAITING_SCRIPT = "echo ran >>runs; until [ -e go ]; do sleep 0.05; done; echo COMMAND-OUTPUT"
with_a_channel = pytest.mark.parametrize("agent", ["claude", "codex"], indirect=True)


@pytest.fixture
def command(agent, project):
    """A call that runs until the file `go` is there."""
    (project / "wait.sh").write_text(WAITING_SCRIPT)
    call = agent.shell("sh wait.sh")
    if agent.kind == "codex":
        call.arguments["yield_time_ms"] = 30_000
    return call


def processes_of_the_command():
    return {pid for pid, line in command_lines().items() if line == ["sh", "wait.sh"]}


def test_a_command_runs_once_through_a_kill_and_a_sigterm(onit, agent, model, project, command):
    model.script(command, agent.outcome("complete", "Done."))
    onit.start(worker={"reattach_seconds": 600, "max_attempts": 1})
    task = onit.send("Take your time.")
    wait_for("the command", (project / "runs").exists)
    process = min(processes_of_the_command())

    for end in (onit.kill, onit.stop):
        end()
        onit.start()

    assert process in processes_of_the_command()
    (project / "go").touch()
    assert task.outcome() == ("completed", "Done.")
    assert (project / "runs").read_text() == "ran\n"
    assert "COMMAND-OUTPUT" in model.turns[1].said
    assert "interrupted" not in model.turns[1].said


def test_an_outcome_that_is_named_while_onit_is_away_is_delivered(onit, agent, model):
    model.script(thinking := Hold(), agent.outcome("ask_caller", "Which year?"))
    onit.start(worker={"reattach_seconds": 600, "max_attempts": 1})
    task = onit.send("Add up the sales.")
    thinking.wait_until_reached()
    onit.kill()

    thinking.release()
    wait_for("the call", lambda: not model.has_steps())
    onit.start()

    assert task.outcome() == ("input_required", "Which year?")


@with_a_channel
def test_a_follow_up_during_a_tool_call_is_in_the_next_request(
    onit, agent, model, project, command
):
    (project / "payroll.txt").write_text("FILE-BODY")
    attachment = {"filename": "api.md", "raw": base64.b64encode(b"ATTACHED-BODY").decode()}
    model.script(command, steered := Hold())
    onit.start(worker={"follow_ups": "steer"})
    task = onit.send("Use the first library.")
    wait_for("the command", (project / "runs").exists)

    task.follow_up(f"Stop, use the other library. @{project}/payroll.txt", attachment)
    wait_for("it to be passed on", lambda: "gave the turn" in onit.log)
    (project / "go").touch()

    steered.wait_until_reached()
    said = model.turns[1].said
    assert said.count("Stop, use the other library.") == 1
    assert "FILE-BODY" not in said
    path = re.search(r"/[\w/.-]*api\.md", said)[0]
    model.script(agent.shell(f"cat {path}"), Say("Used the other."))
    assert task.outcome() == ("completed", "Used the other.")
    assert task.messages()[1:] == ["Follow-up received. Work goes on.", "Used the other."]
    assert "ATTACHED-BODY" in model.turns[-1].said
    assert onit.log.count("Started attempt") == 1


@with_a_channel
def test_a_follow_up_that_meets_the_last_answer_is_still_acted_on(onit, model):
    model.script(answering := Hold(), Say("Used the first."), Say("Used the other."))
    onit.start(worker={"follow_ups": "steer"})
    task = onit.send("Use the first library.")
    answering.wait_until_reached()
    model.rule = lambda request: Say("Used the other.") if "Stop, use" in request.said else None

    task.follow_up("Stop, use the other library.")
    wait_for("it to be passed on", lambda: "gave the turn" in onit.log)
    answering.release()

    assert task.outcome() == ("completed", "Used the other.")
    said = model.turns[-1].said
    assert said.count("Stop, use") == 1 or "may have been given" in said


@pytest.mark.parametrize("agent", ["hermes"], indirect=True)
def test_an_agent_with_no_channel_is_resumed_with_the_follow_up(onit, model, project, command):
    model.script(command, Say("Used the other."))
    onit.start(worker={"follow_ups": "steer", "max_attempts": 1})
    task = onit.send("Use the first library.")
    wait_for("the command", (project / "runs").exists)

    task.follow_up("Stop, use the other library.")

    assert task.outcome() == ("completed", "Used the other.")
    assert task.messages()[1:] == ["Follow-up received. Work goes on.", "Used the other."]
    assert not processes_of_the_command()
    said = model.turns[-1].said
    assert all(it in said for it in ("the first library", "the other library", "may have been"))


def test_a_resumed_conversation_is_not_told_what_it_has(onit, agent, model):
    model.script(agent.outcome("ask_caller", "Which year?"), Say("Asked."))
    onit.start()
    task = onit.send("Add up the sales.")
    assert task.outcome() == ("input_required", "Which year?")
    onit.wait_until_idle()
    model.script(Say("12"))

    task.follow_up("The leap year.")

    assert task.outcome() == ("completed", "12")
    said = model.turns[-1].said
    assert said.count("Add up the sales.") == 1
    assert "lacks the task's" not in said
    assert "Work is starting" not in said


@with_a_channel
def test_a_canceled_turn_has_its_usage(onit, agent, model, project):
    model.script(agent.shell("true"), thinking := Hold())
    onit.start()
    task = onit.send("Take your time.")
    thinking.wait_until_reached()
    wait_for("its usage", lambda: onit.admin(f"tasks/{task.id}")["usage"])

    task.cancel()

    onit.wait_until_idle()
    shown = onit.admin(f"tasks/{task.id}")
    assert (shown["usage"]["input_tokens"], shown["usage"]["output_tokens"]) == (12, 3)
    assert bool(shown["usage"]["cost_usd"]) == (agent.kind == "claude")
    assert shown["tools"]
    assert shown["conversation_id"]
    assert shown["folder"] == str(project)
