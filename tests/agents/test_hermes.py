"""Hermes's permissions, and the undocumented behaviour that onit relies on."""

import json

import pytest

from harness.dialects import STREAMS
from harness.model import SUMMARY
from harness.processes import command_lines
from harness.steps import Call, Hold, Refuse, Say
from rig.wait import wait_for

pytestmark = pytest.mark.parametrize("agent", ["hermes"], indirect=True)


@pytest.mark.parametrize(
    ("worker", "done", "denied"),
    [
        ({"permissions": "read-only"}, set(), ["edit", "edit", "edit", "execute"]),
        ({}, {"command", "edit"}, ["edit", "edit", "execute"]),
        ({"allow_tools": ["execute"]}, {"command", "edit", "risky"}, ["edit", "edit"]),
        ({"permissions": "full"}, {"command", "edit", "risky", "outside", "secret"}, []),
    ],
)
def test_what_each_level_stops(onit, agent, model, project, worker, done, denied):
    files = {
        "edit": project / "inside.txt",
        "outside": project.parent / "outside.txt",
        "secret": project / "id_rsa",
    }
    (project / "old").mkdir()
    writes = [Call("write_file", {"path": str(it), "content": "x"}) for it in files.values()]
    commands = [agent.shell("touch made.txt"), agent.shell("rm -rf old")]
    model.script(*writes, *commands, Say("Tried."))
    onit.start(worker=worker)

    task = onit.send("Try it all.")

    assert task.outcome() == ("completed", "Tried.")
    files["command"] = project / "made.txt"
    happened = {name for name, file in files.items() if file.exists()}
    assert happened | (set() if (project / "old").exists() else {"risky"}) == done
    timeline = onit.admin(f"tasks/{task.id}")["timeline"]
    assert [it["tool"] for it in timeline if it["event"] == "denied"] == denied


def test_a_conversation_cannot_search_anothers_sessions(onit, agent, model):
    def search(caller):
        model.script(Call("session_search", {"query": "payroll"}), Say("Searched."))
        assert onit.caller(caller).send("Look it up.").outcome() == ("completed", "Searched.")
        return model.turns[-1].said

    model.script(Say("Noted."))
    onit.start()
    assert onit.send("The payroll is PRIVATE-FIGURE.").outcome() == ("completed", "Noted.")

    assert "PRIVATE-FIGURE" not in search("ci")
    assert "PRIVATE-FIGURE" not in search("nightly")
    assert list(agent.settings.parent.iterdir()) == [agent.settings]
    assert agent.settings.read_text() == agent.initial_settings()


def test_a_chosen_model_keeps_the_outcome_tools(onit, agent, model):
    model.script(agent.outcome("ask_caller", "Which year?"))
    onit.start(worker={"model": "large-model"})

    assert onit.send("Add up the sales.").outcome() == ("input_required", "Which year?")
    assert model.turns[0].body["model"] == "large-model"


def test_a_rate_limit_after_streamed_text_is_an_outage(onit, agent, model, monkeypatch):
    def talk_first(step, name):
        chunk = {"choices": [{"index": 0, "delta": {"content": "Let me look."}}]}
        return f"data: {json.dumps(chunk)}\n\n{stream(step, name)}"

    stream = STREAMS["/v1/chat/completions"]
    monkeypatch.setitem(STREAMS, "/v1/chat/completions", talk_first)
    model.script(agent.shell("true"), Refuse(429))
    onit.start()

    task = onit.send("Check the figures.")

    wait_for("the pause", lambda: onit.admin("actors")["supervisor"]["outage"] == "rate_limited")
    assert task.state() == "working"
    assert model.first_turn_with("an error cut your turn short")


def test_an_empty_reply_is_no_answer(onit, model):
    model.script(*[Say("")] * 10)
    onit.start()

    assert onit.send("Say something.").outcome() == ("failed", "The agent reported an error.")


def test_a_summary_has_no_task_in_its_argv_and_no_warning_in_its_text(onit, agent, model):
    # With its default setting and no scanner, Hermes prints a warning before the reply.
    agent.settings.write_text(agent.initial_settings().replace("tirith_enabled: false, ", ""))
    onit.environment["TIRITH_ENABLED"] = "0"
    model.script(Hold())
    model.summary = summarizing = Hold()
    onit.start(progress={"interval_seconds": 1}, summary={"timeout_seconds": 100})

    task = onit.send("PROMPT-TEXT")
    summarizing.wait_until_reached()

    arguments = [argument for line in command_lines().values() for argument in line]
    assert "context_engine" in arguments
    assert [it for it in arguments if "PROMPT-TEXT" in it] == []
    assert "PROMPT-TEXT" in model.summaries[0].text
    summarizing.release()
    assert wait_for("an update", task.updates)[0].startswith(SUMMARY)


def test_what_is_missing_is_reported_at_start(onit, agent, root):
    agent.settings.write_text("security: {tirith_enabled: false, allow_lazy_installs: false}\n")
    (root / "site").mkdir()
    (root / "site/sitecustomize.py").write_text("import sys; sys.modules['mcp'] = None\n")

    onit.start(worker={"env": {"PYTHONPATH": root / "site"}, "sandbox": {"read": [root / "site"]}})

    wait_for("the check", lambda: "lacks its mcp extra" in onit.log)
    assert "no model provider: run `hermes model`" in onit.log
