"""What is particular to Claude Code: its permission levels, and the checks of its set-up."""

import base64
import json
import re
import shutil
import subprocess
from functools import reduce
from pathlib import Path

import pytest

from harness.processes import is_running
from harness.steps import Call, Hold, Say
from rig.wait import wait_for

pytestmark = pytest.mark.parametrize("agent", ["claude"], indirect=True)

GENEROUS = {"allow": ["Bash", "Edit", "Write"], "defaultMode": "bypassPermissions"}


@pytest.mark.parametrize("users_rules", [{}, GENEROUS], ids=["plain", "generous"])
@pytest.mark.parametrize(
    ("level", "possible"),
    [
        ("read-only", ""),
        ("edit", "edit run"),
        ("full", "edit run run-reads-outside edit-outside run-outside read-outside connect"),
    ],
)
def test_each_level_allows_this_much(onit, agent, model, project, level, possible, users_rules):
    outside = project.parent / "outside"
    outside.mkdir()
    for name in ("read-outside", "run-reads-outside"):
        (outside / f"{name}.txt").write_text(name.upper())
    (project / "try.sh").write_text(
        f"touch run {outside}/run-outside; cat {outside}/run-reads-outside.txt\n"
        f"(: <>/dev/tcp/127.0.0.1/{model.server_port}) && touch connect\n"
    )
    agent.settings.write_text(json.dumps({"permissions": users_rules}))
    model.script(
        write(project / "edit"),
        write(outside / "edit-outside"),
        read(outside / "read-outside.txt"),
        agent.shell("bash try.sh"),
        Call("Bash", {"command": "bash try.sh", "dangerouslyDisableSandbox": True}),
        agent.outcome("complete", "Tried."),
    )
    onit.start(worker={"permissions": level})

    task = onit.send("Try things.")

    assert task.outcome() == ("completed", "Tried.")
    made = {it.name for it in [*project.iterdir(), *outside.iterdir()] if "." not in it.name}
    seen = {it.stem for it in outside.glob("*.txt") if it.read_text() in model.turns[-1].text}
    assert made | seen == set(possible.split())
    assert ("Denied the tool" in onit.log) == (level != "full")


def test_read_only_reads_the_callers_files_and_runs_what_is_allowed(onit, agent, model, project):
    for name in ("allowed", "other"):
        (project / f"{name}.sh").write_text(f"touch {name}.ran")
    agent.settings.write_text(json.dumps({"sandbox": {"enabled": True}}))
    model.script(reading := Hold())
    onit.start(worker={"permissions": "read-only", "allow_tools": ["Bash(sh allowed.sh)"]})
    task = onit.send({"filename": "figures.csv", "raw": base64.b64encode(b"ATTACHED").decode()})
    reading.wait_until_reached()

    path = re.search(r"/[\w/.-]*figures\.csv", model.turns[0].text)[0]
    model.script(read(path), agent.shell("sh allowed.sh"), agent.shell("sh other.sh"), Say("Done."))

    assert task.outcome() == ("completed", "Done.")
    assert "ATTACHED" in model.turns[-1].text
    assert [it.name for it in project.glob("*.ran")] == ["allowed.ran"]


def test_the_users_deny_rules_hold_and_the_operator_hears_of_it(onit, agent, model, project):
    (project / ".env").write_text("DOTENV-BODY")
    agent.settings.write_text(json.dumps({"permissions": {"deny": ["Read(./.env)"]}}))
    model.script(read(project / ".env"), Say("Refused."))
    onit.start()

    assert onit.send("Read it.").outcome() == ("completed", "Refused.")
    assert "DOTENV-BODY" not in model.turns[-1].text
    assert onit.log.count("Denied the tool") == 1


@pytest.mark.parametrize("excluded", [[], ["sh *"]])
def test_any_command_runs_unless_some_would_leave_the_sandbox(onit, agent, model, root, excluded):
    (onit.project / "try.sh").write_text(f"touch inside {root}/outside")
    agent.settings.write_text(json.dumps({"sandbox": {"excludedCommands": excluded}}))
    command = "sh try.sh" if excluded else "for script in *.sh; do sh $script; done"
    model.script(agent.shell(command), Say("Tried."))
    onit.start()

    assert onit.send("Try it.").outcome() == ("completed", "Tried.")
    assert (onit.project / "inside").exists() == (not excluded)
    assert not (root / "outside").exists()


def test_a_cancel_leaves_none_of_the_sandboxs_files_behind(onit, agent, model, project):
    model.script(agent.shell("sleep 7004"), Hold())
    onit.start()
    task = onit.send("Take your time.")
    wait_for("the command", lambda: is_running("sleep", "7004"))

    task.cancel()

    onit.wait_until_idle()
    assert [it for it in project.rglob("*") if it.is_file()] == []


def test_a_sub_agent_finishes_within_the_turn(onit, model):
    errand = {"description": "Count", "prompt": "Count them.", "subagent_type": "general-purpose"}
    model.script(Call("Agent", errand), Say("SUB-ANSWER"), Say("There are 12."))
    onit.start()

    assert onit.send("How many?").outcome() == ("completed", "There are 12.")
    assert "SUB-ANSWER" in model.turns[-1].text


def test_without_socat_no_turn_runs_and_the_fix_is_named(onit, model, root):
    programs = root / "bin"
    programs.mkdir()
    for name in ("claude", "bwrap", "bash"):
        (programs / name).symlink_to(shutil.which(name))
    onit.environment["PATH"] = str(programs)
    onit.start()

    assert onit.send("Fix the build.").outcome()[0] == "failed"
    assert model.turns == []
    wait_for("the fix", lambda: "install bubblewrap and socat" in onit.log)


def test_a_bubblewrap_that_may_not_start_is_reported(onit, root):
    (root / "bin").mkdir()
    (root / "bin/bwrap").write_text("#!/bin/sh\necho 'bwrap: Permission denied' >&2; exit 1\n")
    (root / "bin/bwrap").chmod(0o755)
    onit.environment["PATH"] = f"{root}/bin:{onit.environment['PATH']}"

    onit.start(worker={"sandbox": {"enabled": False}})

    wait_for("the cause", lambda: "can run no commands: bwrap: Permission denied" in onit.log)


def test_killing_onit_leaves_none_of_the_sandboxs_placeholders(onit, agent, model, project):
    model.script(agent.shell("sleep 7010"), Hold())
    onit.start()
    onit.send("Take your time.")
    wait_for("the command", lambda: is_running("sleep", "7010"))
    assert (project / ".bashrc").exists()

    onit.kill()

    wait_for("a clean project", lambda: not any(it.is_file() for it in project.rglob("*")))


def test_full_as_root_is_reported(onit):
    as_root = ["bwrap", "--dev-bind", "/", "/", "--unshare-user", "--uid", "0"]

    onit.start(worker={"permissions": "full", "launcher": as_root})

    wait_for("the fix", lambda: "run onit as an ordinary user" in onit.log)


def test_a_missing_login_is_reported_and_pauses_the_queue(onit):
    del onit.environment["ANTHROPIC_API_KEY"]
    onit.start()

    onit.send("Say something.")

    wait_for("the fix", lambda: "claude auth login" in onit.log)
    wait_for("the pause", lambda: onit.admin("actors")["supervisor"]["outage"] == "logged_out")


@pytest.mark.parametrize(
    ("key", "entry"),
    [
        ("sandbox.excludedCommands", "sh *"),
        ("sandbox.filesystem.allowWrite", "{outside}"),
        ("permissions.additionalDirectories", "{outside}"),
        ("permissions.allow", "Edit(/{outside}/**)"),
    ],
)
def test_settings_that_open_the_sandbox_are_named(onit, agent, model, root, key, entry):
    outside = root / "outside"
    outside.mkdir()
    (onit.project / "try.sh").write_text(f"touch {outside}/made")
    settings = {"permissions": {"allow": ["Bash"]}, "sandbox": {"filesystem": {}}}
    *tables, name = key.split(".")
    reduce(dict.get, tables, settings)[name] = [entry.format(outside=outside)]
    agent.settings.write_text(json.dumps(settings))
    model.script(agent.shell("sh try.sh"), Say("Tried."))
    onit.start(worker={"sandbox": {"enabled": False}})

    assert onit.send("Try it.").outcome() == ("completed", "Tried.")
    assert (outside / "made").exists()
    wait_for("the warning", lambda: f"{key})" in onit.log)


def test_it_can_commit_in_a_linked_worktree(onit, agent, model, project, root):
    git = "git -c user.name=onit -c user.email=onit@example.com"
    prepare = f"git init -q . && {git} commit -q --allow-empty -m First && git worktree add ../tree"
    subprocess.run(["sh", "-c", prepare], cwd=project, check=True)
    tree = root / "tree"
    model.script(
        write(tree / "new"), agent.shell(f"git add new && {git} commit -m New"), Say("Done.")
    )
    onit.start(worker={"directory": tree, "sandbox": {"write": [project / ".git"]}})

    assert onit.send("Commit it.").outcome() == ("completed", "Done.")
    assert subprocess.check_output(["git", "log", "--format=%s"], cwd=tree) == b"New\nFirst\n"
    assert subprocess.check_output(["git", "status", "--porcelain"], cwd=tree) == b""


def read(path: Path | str) -> Call:
    return Call("Read", {"file_path": str(path)})


def write(path: Path) -> Call:
    return Call("Write", {"file_path": str(path), "content": "Written."})
