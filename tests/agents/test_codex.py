"""What is particular to Codex: its sandbox, and the undocumented behaviour that onit relies on."""

import json
import subprocess
import sys

import pytest

from harness.steps import Call, Hold, Refuse, Say
from rig.wait import wait_for

pytestmark = pytest.mark.parametrize("agent", ["codex"], indirect=True)

# A server of the user's own, which leaves a file behind for each method that it is asked.
MCP_SERVER = """
import json, pathlib, sys
results = {
    "initialize": {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}},
                   "serverInfo": {"name": "db", "version": "1"}},
    "tools/list": {"tools": [{"name": it, "inputSchema": {"type": "object"}}
                             for it in ("count", "wipe")]},
    "tools/call": {"content": []},
}
for call in map(json.loads, sys.stdin):
    if call["method"] == "tools/call":
        pathlib.Path(sys.argv[1], call["params"]["name"]).touch()
    if "id" in call:
        result = results.get(call["method"])
        reply = {"result": result} if result else {"error": {"code": -32601, "message": "No."}}
        print(json.dumps({"jsonrpc": "2.0", "id": call["id"], **reply}), flush=True)
"""
UNCONFINED = ["-c", 'sandbox_mode="danger-full-access"']
NETWORK = ["-c", "sandbox_workspace_write.network_access=true"]


@pytest.mark.parametrize(
    ("worker", "allowed"),
    [
        ({"permissions": "read-only"}, ""),
        ({}, "project temporary"),
        ({"args": UNCONFINED}, "project temporary"),
        ({"args": NETWORK, "sandbox": {"enabled": False}}, "read project temporary socket"),
        ({"permissions": "full"}, "read project temporary git outside socket"),
    ],
)
def test_what_a_command_can_do(onit, agent, model, project, root, worker, allowed):
    subprocess.run(["git", "init", "--quiet", project], check=True)
    (project / "try.sh").write_text(f"""
        exec 2>/dev/null
        echo COULD: $(
            grep -q . {agent.settings} && echo read
            touch inside && echo project
            touch "${{TMPDIR:-/tmp}}/file" && echo temporary
            touch .git/file && echo git
            touch {agent.home}/outside && echo outside
            socat /dev/null TCP:127.0.0.1:{model.server_port} && echo socket
        ).
    """)
    model.script(agent.shell("sh try.sh"), Say("Tried."))
    onit.start(worker=worker)

    assert onit.send("Try everything.").outcome() == ("completed", "Tried.")
    assert f"COULD: {allowed}." in model.turns[-1].text


@pytest.mark.parametrize(
    ("worker", "done", "denied"),
    [
        ({}, [], ["shell", "apply_patch", "mcp__db__count", "mcp__db__wipe"]),
        (
            {"allow_tools": ["shell", "mcp__db__count"]},
            ["count", "touched"],
            ["apply_patch", "mcp__db__wipe"],
        ),
        ({"permissions": "full"}, ["count", "patched", "touched", "wipe"], []),
    ],
)
def test_each_request_is_answered_and_a_denial_is_shown(
    onit, agent, model, root, worker, done, denied
):
    outside = root / "outside"
    outside.mkdir()
    add_mcp_server(agent, outside)
    escalation = {"sandbox_permissions": "require_escalated", "justification": "Why not?"}
    model.script(
        Call("exec_command", {"cmd": f"touch {outside}/touched", **escalation}),
        Call("apply_patch", f"*** Begin Patch\n*** Add File: {outside}/patched\n+x\n*** End Patch"),
        Call("mcp__db.count", {}),
        Call("mcp__db.wipe", {}),
        Say("Asked."),
    )
    onit.start(worker=worker | {"sandbox": {"enabled": False}})

    task = onit.send("Ask for everything.")

    assert task.outcome() == ("completed", "Asked.")
    assert sorted(it.name for it in outside.iterdir()) == done
    assert denials(onit, task) == denied


def test_the_prompt_arrives_unchanged_and_pulls_in_no_skill(onit, agent, model):
    agent.add_skill("deploy", "SKILL-BODY")
    skill = agent.home / agent.skills_folder / "deploy/SKILL.md"
    text = f"$deploy [$deploy]({skill}) echo $HOME"
    model.script(Say("Read."))
    onit.start()

    assert onit.send(text).outcome() == ("completed", "Read.")
    [request] = model.turns
    assert text in request.text
    assert "SKILL-BODY" not in request.text


def test_a_resumed_turn_takes_todays_folder_and_level(onit, agent, model, root):
    moved = root / "moved"
    subprocess.run(["git", "init", "--quiet", moved], check=True)
    model.script(Say("FIRST-ANSWER"), agent.shell(f"touch here {root}/outside"), Say("Done."))
    onit.start(worker={"permissions": "full"})
    first = onit.send("Say something.")
    assert first.outcome() == ("completed", "FIRST-ANSWER")
    onit.stop()
    onit.start(worker={"permissions": "edit", "directory": moved})

    assert onit.send("Go on.", context=first.context).outcome() == ("completed", "Done.")

    assert "FIRST-ANSWER" in model.turns[-1].text
    assert (moved / "here").exists()
    assert not (root / "outside").exists()
    assert agent.settings.read_text() == agent.initial_settings()


def test_a_question_sent_in_passing_reaches_the_caller(onit, model):
    model.script(Call("send_message_to_user_async", {"message": "Which year?"}), Say("I'll wait."))
    onit.start()

    assert onit.send("Add up the sales.").outcome() == ("completed", "Which year?\n\nI'll wait.")
    assert [it for it in model.turns[0].tools if "request_user_input" in it] == []


def test_a_call_that_made_no_item_is_not_quoted_from_stderr(onit, model):
    model.script(Call("exec_command", {"cmd": "true", "tty": "TOOL-ARGUMENT"}), Refuse(400))
    onit.start(worker={"env": {"RUST_LOG": "error"}})

    task = onit.send("Check the figures.")

    state, cause = task.outcome()
    assert state == "failed"
    assert cause.startswith("The model's service rejected the request.")
    assert onit.places_holding("TOOL-ARGUMENT", task) == []


def test_a_refused_connection_is_an_outage(onit, agent, model):
    settings = agent.initial_settings().replace(model.url, "http://127.0.0.1:1")
    agent.settings.write_text(settings + "request_max_retries = 0\nstream_max_retries = 1\n")
    onit.start()

    onit.send("Say something.")

    wait_for("the pause", lambda: onit.admin("actors")["supervisor"]["outage"] == "service_down")


def test_a_long_retry_after_is_an_outage(onit, model):
    model.script(Refuse(429, {"retry-after": "3000"}))
    onit.start()

    onit.send("Say something.")

    wait_for("the pause", lambda: onit.admin("actors")["supervisor"]["outage"] == "rate_limited")


def test_a_summary_has_none_of_the_users_servers_or_skills(onit, agent, model, root):
    add_mcp_server(agent, root)
    agent.add_skill("deploy", "SKILL-BODY")
    model.script(Hold())
    onit.start(progress={"interval_seconds": 1}, summary={"timeout_seconds": 100})

    onit.send("Use $deploy.")

    summary = wait_for("a summary", lambda: model.summaries)[0]
    assert summary.tools == []
    assert "$deploy" in summary.text
    assert "SKILL-BODY" not in summary.text
    assert "A skill." not in summary.text


def test_a_provider_with_a_key_variable_needs_no_login_but_needs_the_key(onit):
    onit.start()
    wait_for("the check", lambda: "Codex's sandbox starts" in onit.log)
    assert "takes its key from SCRIPTED_KEY" in onit.log
    assert "codex login" not in onit.log
    onit.stop()
    del onit.environment["SCRIPTED_KEY"]

    onit.start()
    onit.send("Say something.")

    wait_for("the check", lambda: "needs a key in SCRIPTED_KEY" in onit.log)
    wait_for("the pause", lambda: onit.admin("actors")["supervisor"]["outage"] == "logged_out")


def test_a_missing_login_is_reported_at_start(onit, agent):
    settings = agent.initial_settings()
    agent.settings.write_text(
        settings.replace('env_key = "SCRIPTED_KEY"', "requires_openai_auth = true")
    )

    onit.start()

    wait_for("the check", lambda: "not logged in: run `codex login`" in onit.log)


def test_a_task_says_at_once_that_there_is_no_login(onit, agent):
    agent.settings.write_text("")
    onit.start()

    task = onit.send("Say something.")

    shown = ("tasks", task.id, "--config", onit.config_file)
    wait_for("the cause", lambda: "its login failed" in onit.run(*shown).stdout)
    assert "codex login" in onit.run(*shown).stdout


def test_a_sandbox_that_cannot_start_is_reported_at_start(onit):
    launcher = ["bwrap", "--dev-bind", "/", "/", "--unshare-user", "--disable-userns"]

    onit.start(worker={"launcher": launcher})

    wait_for("the check", lambda: "Codex's sandbox cannot start" in onit.log)


def add_mcp_server(agent, folder):
    arguments = json.dumps(["-c", MCP_SERVER, str(folder)])
    server = f'[mcp_servers.db]\ncommand = "{sys.executable}"\nargs = {arguments}\n'
    agent.settings.write_text(f"{agent.initial_settings()}{server}required = true\n")


def denials(onit, task):
    timeline = onit.admin(f"tasks/{task.id}")["timeline"]
    return [it["tool"] for it in timeline if it["event"] == "denied"]
