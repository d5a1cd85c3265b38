"""A fix on its way back to a caller elsewhere, and an agent as the caller."""

import os
import re
import signal
import socket
import subprocess
from pathlib import Path

import pytest

from harness.steps import Call, Say
from rig.git import commit, create_repository, git
from rig.onit import CALLER_TOKENS
from rig.wait import PATIENCE_SECONDS, wait_for
from rig.wire import free_address

README = Path(__file__).parents[2] / "README.md"
TEST = '. ./node_modules/expected; [ "$(cat src/answer)" = "$expected" ]\n'
HANG_ONCE = "#!/bin/sh\nmkdir ../pushing 2>/dev/null || exit 0\nsleep 600\n"
# In place of the person who would allow each call.
CODEX_APPROVES = 'mcp_servers.onit.default_tools_approval_mode="approve"'
ASK_THEN_FIX = """
if [ "$(cat)" = blue ]; then echo blue >colour; echo Painted.; exit; fi
node -e 'fetch(process.env.ONIT_TURN_URL + "/outcome", {
    method: "POST", headers: {authorization: "Bearer " + process.env.ONIT_TURN_TOKEN},
    body: JSON.stringify({intent: "ask_caller", text: "Which colour?"})})'
"""


@pytest.mark.parametrize("agent", ["claude"], indirect=True)
def test_a_caller_with_a_url_and_a_token_ends_up_with_passing_tests(onit, agent, model, root):
    project, origin, mine = onit.project, root / "origin", root / "mine"
    create_repository(project, {".gitignore": "node_modules/\n", "src/answer": "40\n"})
    git(root, "clone", "--bare", project, origin)
    git(project, "remote", "add", "origin", origin)
    git(root, "clone", origin, mine)
    commit(mine, {"src/answer": "41\n", "test.sh": TEST})
    git(mine, "push")
    for folder in (project, mine):
        (folder / "node_modules").mkdir()
        (folder / "node_modules/expected").write_text("expected=42\n")
    (origin / "hooks/pre-receive").write_text(HANG_ONCE)
    (origin / "hooks/pre-receive").chmod(0o755)
    settings = {"base": "origin/main", "copy": ["node_modules"], "patch": True, "push": "origin"}
    onit.start(server={"listen": free_address()}, worker={"workspace": "worktree", "git": settings})
    model.script(
        agent.shell("sed -i s/41/42/ src/answer; sh test.sh && echo TESTS-$((6 * 7))"),
        Say("Fixed the answer."),
    )

    def tests_pass():
        return subprocess.run(["sh", "test.sh"], cwd=mine, check=False).returncode == 0

    assert not tests_pass()
    with subprocess.Popen(
        [onit.binary, "send", "--apply", "fix the build", "--to", onit.url],
        cwd=mine,
        env={"PATH": onit.environment["PATH"], "HOME": mine, "ONIT_TOKEN": CALLER_TOKENS["ci"]},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        text=True,
    ) as caller:
        try:
            wait_for("the push", (root / "pushing").exists)
            onit.kill()
            onit.start()
            answer, _ = caller.communicate(timeout=PATIENCE_SECONDS)
        finally:
            caller.kill()

    assert caller.returncode == 0
    assert tests_pass()
    assert git(mine, "status", "--porcelain") == "M src/answer"
    branch = git(origin, "branch", "--list", "onit/*", "--format=%(refname:short)")
    assert answer == f"Fixed the answer.\n\nBranch: {branch}\nThe branch is pushed.\n"
    assert git(origin, "log", "--format=%s", f"main..{branch}") == "fix the build"
    assert len(model.turns) == 2
    assert "TESTS-42" in model.turns[1].said


@pytest.mark.parametrize("agent", ["claude", "codex"], indirect=True)
def test_a_conflict_with_the_base_is_resolved_and_pushed(onit, agent, model, root):
    project, origin, theirs = onit.project, root / "origin", root / "theirs"
    create_repository(project, {"colour": "red\n"})
    git(root, "clone", "--bare", project, origin)
    git(project, "remote", "add", "origin", origin)
    git(root, "clone", origin, theirs)
    onit.start(worker={"git": {"base": "origin/main", "push": "origin"}})
    model.script(agent.shell("echo blue >colour"), Say("Painted."))
    assert onit.send("Paint it blue.", context="c").outcome()[0] == "completed"
    onit.wait_until_idle()
    commit(theirs, {"colour": "dark red\n"})
    git(theirs, "push")
    model.script(
        agent.shell("git fetch origin && git rebase origin/main"),
        Say("Rebased."),
        agent.shell(
            "echo dark blue >colour && git add colour && GIT_EDITOR=true git rebase --continue"
        ),
        agent.onit_tool("complete", text="Resolved.", title="Paint it dark blue"),
        Say("Done."),
    )

    state, answer = onit.send("Bring it up to date.", context="c").outcome()

    assert (state, answer.splitlines()[0]) == ("completed", "Resolved.")
    assert "now conflicts with your branch" in model.turns[2].said
    assert "there are conflicts in colour" in model.turns[4].said
    branch = git(origin, "branch", "--list", "onit/*", "--format=%(refname:short)")
    assert git(origin, "show", f"{branch}:colour") == "dark blue"
    assert git(origin, "log", "-1", "--format=%s", branch) == "Paint it dark blue"
    assert git(origin, "merge-base", "main", branch) == git(origin, "rev-parse", "main")


@pytest.mark.parametrize("agent", ["claude", "codex"], indirect=True)
def test_an_agent_hands_over_a_task_and_answers_its_question(onit, agent, model, root):
    git(onit.project, "init")
    commit(onit.project, {"colour": "red\n"})
    onit.start(
        worker={"kind": "command", "command": ["sh", "-c", ASK_THEN_FIX], "git": {"patch": True}}
    )
    token, url, mine = CALLER_TOKENS["ci"], f"{onit.url}/mcp", root / "mine"
    mine.mkdir()
    add, work = {
        "claude": (
            ["--transport", "http", "onit", url, "--header", f"Authorization: Bearer {token}"],
            ["--print", "Have it painted.", "--allowedTools", "mcp__onit"],
        ),
        "codex": (
            ["onit", "--url", url, "--bearer-token-env-var", "ONIT_TOKEN"],
            ["exec", "--skip-git-repo-check", "Have it painted.", "--config", CODEX_APPROVES],
        ),
    }[agent.kind]

    def next_step(request):
        if "+blue" in request.said:
            return Say("It is blue now.")
        if "Which colour?" not in request.said:
            return Call(f"{agent.outcome_prefix}send_task", {"text": "Paint it."})
        task = re.search(r"task_id\W+([0-9a-f-]{36})", request.said)[1]
        return Call(f"{agent.outcome_prefix}reply", {"task_id": task, "text": "blue"})

    def run(*arguments):
        return subprocess.check_output(
            [agent.kind, *arguments],
            cwd=mine,
            env=onit.environment | {"ONIT_TOKEN": token},
            stdin=subprocess.DEVNULL,
            text=True,
            timeout=PATIENCE_SECONDS,
        )

    model.rule = lambda request: next_step(request) if len(model.turns) < 6 else None
    run("mcp", "add", *add)

    assert "It is blue now." in run(*work)
    [task] = onit.admin("tasks")["tasks"]
    assert (task["state"], task["caller"]) == ("completed", "ci")
    assert "Painted." in model.turns[-1].said


@pytest.mark.parametrize("agent", ["claude"], indirect=True)
def test_the_readmes_example_ends_with_the_fix_in_the_readers_clone(onit, agent, model):
    home = Path(onit.environment["HOME"])
    create_repository(home / "my-project", {"answer": "41\n"})
    model.script(agent.shell("echo 42 >answer"), Say("Fixed."))
    blocks = re.findall(r"```sh\n(.*?)```", README.read_text(), re.DOTALL)
    [serving] = [it[it.index("cd ~/") :] for it in blocks if "cargo install" in it]
    [calling] = [it for it in blocks if it.startswith("git clone")]
    (home / "bin").mkdir()
    (home / "bin/onit").symlink_to(onit.binary)
    environment = onit.environment | {"PATH": f"{home}/bin:{onit.environment['PATH']}"}

    def listens():
        with socket.socket() as client:
            return client.connect_ex(("127.0.0.1", 8767)) == 0

    with subprocess.Popen(["sh", "-ec", serving], env=environment, process_group=0) as server:
        try:
            wait_for("onit to listen", listens)
            shown = subprocess.check_output(
                ["sh", "-ec", calling],
                env=environment,
                stdin=subprocess.DEVNULL,
                text=True,
                timeout=PATIENCE_SECONDS,
            )
        finally:
            os.killpg(server.pid, signal.SIGTERM)

    assert shown.startswith("Fixed.")
    assert shown.endswith("-41\n+42\n")
