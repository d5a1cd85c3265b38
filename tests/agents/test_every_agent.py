"""What a caller gets from a turn, whichever agent is behind onit."""

import base64
import re
from itertools import pairwise

from harness.model import SUMMARY
from harness.steps import Hold, Say
from rig.wait import wait_for


def test_a_task_gets_a_receipt_then_updates_then_its_result(onit, agent, model, project):
    for name in ("AGENTS.md", "CLAUDE.md"):
        (project / name).write_text("HOUSE-RULES")
    (project / "check.sh").write_text("echo passed >report.txt; echo TOOL-RESULT")
    working = Hold()
    model.script(agent.shell("sh check.sh TOOL-ARGUMENT"), working, Say("RESULT-4417"))
    onit.start(progress={"interval_seconds": 2}, summary={"timeout_seconds": 100})

    task = onit.send("Check the figures.")
    working.wait_until_reached()
    [tool] = wait_for("a tool's name", lambda: onit.admin(f"tasks/{task.id}")["actor"]["tools"])
    wait_for("a summary of it", lambda: any(f'"{tool}"' in it.text for it in model.summaries))
    wait_for("two updates", lambda: len(task.updates()) >= 2)
    wait_for("a written update", lambda: any(SUMMARY in it for it in task.updates()))
    working.release()

    assert task.outcome() == ("completed", "RESULT-4417")
    receipt, *updates, _ = task.messages()
    assert "received" in receipt
    elapsed = [int(re.search(r"\((\d+)s elapsed\)$", update)[1]) for update in updates]
    assert all(earlier < later for earlier, later in pairwise(elapsed))
    assert (project / "report.txt").read_text() == "passed\n"

    private = ["TOOL-ARGUMENT", "TOOL-RESULT", "HOUSE-RULES"]
    assert [it for it in private if it in model.turns[-1].text] == private
    for summary in model.summaries:
        assert "Check the figures." in summary.text
        assert summary.tools == []
        assert [it for it in private if it in summary.text] == []
    assert onit.places_holding("RESULT-4417", task) == ["caller", "admin", "journal"]
    assert onit.places_holding("TOOL-ARGUMENT", task) == []
    assert onit.places_holding("TOOL-RESULT", task) == []
    assert agent.settings.read_text() == agent.initial_settings()


def test_each_outcome_tool_ends_a_turn_of_one_conversation(onit, agent, model, project):
    def turn(*steps):
        onit.wait_until_idle()
        model.script(*steps, Say("Words after the outcome."))

    # Only the agent's own conversation holds a tool's result: onit could not retell it.
    (project / "notes.txt").write_text("EARLIER-RESULT")
    onit.start()

    turn(agent.shell("cat notes.txt"), agent.outcome("ask_caller", "Which year?"))
    task = onit.send("Add up the sales.")
    assert task.outcome() == ("input_required", "Which year?")

    turn(agent.outcome("complete", "They come to 12."))
    task.follow_up("The leap year.")
    assert task.outcome() == ("completed", "They come to 12.")
    assert "EARLIER-RESULT" in model.first_turn_with("The leap year.").text

    turn(agent.outcome("fail", "No costs are on file."))
    next_task = onit.send("Now the costs.", context=task.context)
    assert next_task.outcome() == ("failed", "No costs are on file.")
    assert "EARLIER-RESULT" in model.first_turn_with("Now the costs.").text

    # A scripted model can call a tool that a real one would never have been shown.
    outcome_tools = {agent.outcome_prefix + it for it in ("complete", "ask_caller", "fail")}
    assert all(outcome_tools <= set(request.tools) for request in model.turns)

    turn(agent.outcome("complete", "Hello."))
    stranger = onit.caller("nightly").send("Say hello.", context=task.context)
    assert stranger.outcome() == ("completed", "Hello.")
    assert "nightly" in model.first_turn_with("Say hello.").text
    assert "EARLIER-RESULT" not in model.first_turn_with("Say hello.").text


def test_the_callers_text_stays_text_and_its_parts_arrive(onit, agent, model, project):
    (project / "payroll.txt").write_text("FILE-BODY")
    agent.add_skill("deploy", "SKILL-BODY")
    text = f"/reset and see @{project}/payroll.txt with $deploy please"
    attachment = {"filename": "figures.csv", "raw": base64.b64encode(b"ATTACHED-BODY").decode()}
    reading = Hold()
    model.script(reading)
    onit.start()

    task = onit.send(text, {"data": {"region": "DATA-VALUE"}}, attachment)
    reading.wait_until_reached()

    prompt = model.turns[0].text
    assert "/reset and see @" in prompt
    assert "DATA-VALUE" in prompt
    assert "FILE-BODY" not in prompt
    assert "SKILL-BODY" not in prompt

    path = re.search(r"/[\w/.-]*figures\.csv", prompt)[0]
    model.script(agent.shell(f"cat {path}"), Say("Read."))
    assert task.outcome() == ("completed", "Read.")
    assert "ATTACHED-BODY" in model.turns[-1].text


def test_turns_and_summaries_each_use_their_own_model(onit, model):
    model.script(Hold())
    onit.start(
        worker={"model": "large-model"},
        summary={"model": "small-model", "timeout_seconds": 100},
        progress={"interval_seconds": 1},
    )

    onit.send("Check the figures.")

    assert wait_for("a turn", lambda: model.turns)[0].body["model"] == "large-model"
    assert wait_for("a summary", lambda: model.summaries)[0].body["model"] == "small-model"
