"""Cancellations, crashes and outages, with every agent."""

import sqlite3
from contextlib import closing
from uuid import uuid4

from harness.processes import command_lines, is_running
from harness.steps import Hold, Refuse, Say
from rig.wait import wait_for


def test_a_cancel_during_a_shell_command_leaves_no_process(onit, agent, model, project):
    (project / "slow.sh").write_text("(setsid sleep 7001 &); sleep 7002")
    model.script(agent.shell("sh slow.sh"), Hold())
    # At this level no sandbox of the agent's own cleans up in onit's place.
    onit.start(worker={"permissions": "full"})
    before = command_lines().keys()
    task = onit.send("Take your time.")
    wait_for("the command", lambda: is_running("sleep", "7001") and is_running("sleep", "7002"))

    task.cancel()

    assert task.state() == "canceled"
    onit.wait_until_idle()
    assert not is_running("sleep", "7001")
    assert not is_running("sleep", "7002")
    # onit's check of the agent at start may still be under way.
    wait_for("no process to be left", lambda: not started_since(before))


def test_a_turn_resumes_its_conversation_after_onit_is_killed(onit, agent, model, project):
    (project / "notes.txt").write_text("EARLIER-RESULT")
    (project / "slow.sh").write_text("sleep 7003")
    model.script(agent.shell("cat notes.txt"), agent.shell("sh slow.sh"), Hold())
    onit.start()
    task = onit.send("Take your time.")
    wait_for("the command", lambda: is_running("sleep", "7003"))
    wait_for("the conversation to be journaled", lambda: conversation_ids(onit))

    onit.kill()
    wait_for("the command to end with onit", lambda: not is_running("sleep", "7003"))
    model.script(resumed := Hold(), Say("Finished after all."))
    onit.start()

    resumed.wait_until_reached()
    assert "EARLIER-RESULT" in model.turns[-1].text
    resumed.release()
    assert task.outcome() == ("completed", "Finished after all.")
    assert len(task.messages()) == 2, "one receipt and one answer"


def test_a_lost_conversation_starts_afresh_and_is_told_the_history(onit, agent, model, project):
    (project / "notes.txt").write_text("EARLIER-RESULT")
    model.script(agent.shell("cat notes.txt"), agent.outcome("ask_caller", "Which year?"))
    onit.start()
    task = onit.send("Add up the sales.")
    assert task.outcome() == ("input_required", "Which year?")
    onit.stop()
    [first_id], dead_id = conversation_ids(onit), str(uuid4())
    query(onit, "UPDATE conversations SET id = ?", dead_id)
    model.script(Say("They come to 12."))
    onit.start()

    task.follow_up("The leap year.")

    assert task.outcome() == ("completed", "They come to 12.")
    [fresh] = [request.text for request in model.turns if "The leap year." in request.text]
    assert "Add up the sales." in fresh
    assert "Which year?" in fresh
    assert "EARLIER-RESULT" not in fresh
    [new_id] = conversation_ids(onit)
    assert new_id not in (first_id, dead_id)


def test_a_401_pauses_the_queue_until_the_model_answers(onit, model):
    model.script(logged_out := Refuse(401), Say("Back again."))
    onit.start(worker={"max_attempts": 1}, authority={"retry_seconds": 2})
    task = onit.send("Say something.")

    wait_for("the pause", lambda: onit.admin("actors")["supervisor"]["outage"] == "logged_out")
    assert task.state() == "working"
    logged_out.release()

    assert task.outcome() == ("completed", "Back again.")


def test_a_401_that_lasts_fails_the_task_with_that_cause(onit, model):
    model.script(Refuse(401))
    onit.start(worker={"outage_seconds": 0.1}, authority={"retry_seconds": 0.2})

    task = onit.send("Say something.")

    assert task.outcome() == ("failed", "The agent is unavailable: its login failed.")


def test_a_model_error_fails_the_task_and_shows_nothing_of_the_tools(onit, agent, model, project):
    (project / "check.sh").write_text("echo TOOL-RESULT >&2; exit 1")
    model.script(agent.shell("sh check.sh TOOL-ARGUMENT"), Refuse(400))
    onit.start()

    task = onit.send("Check the figures.")

    state, cause = task.outcome()
    assert state == "failed"
    assert cause.startswith("The model's service rejected the request.")
    onit.wait_until_idle()
    for marker in ("TOOL-ARGUMENT", "TOOL-RESULT"):
        assert model.first_turn_with(marker)
        assert onit.places_holding(marker, task) == []


def started_since(earlier_ids):
    """Leaves out onit's hosts, which wait for the next turn."""
    lines = (line for pid, line in command_lines().items() if pid not in earlier_ids)
    return [line for line in lines if line[0] != "turn-host"]


def conversation_ids(onit):
    return [row[0] for row in query(onit, "SELECT id FROM conversations")]


def query(onit, statement, *values):
    with closing(sqlite3.connect(onit.journal)) as journal, journal:
        return journal.execute(statement, values).fetchall()
