"""Machines as people have them: behind a proxy, and restarted in the middle of a command."""

import pytest

from harness.steps import Say
from rig.git import create_repository, git
from rig.receiver import Receiver
from rig.wait import wait_for


@pytest.mark.parametrize("exempt", [None, "*"])
def test_behind_a_proxy_the_agent_reaches_onits_tools(onit, agent, model, exempt):
    model.script(agent.outcome("ask_caller", "Which branch?"), Say("Asked."))
    with Receiver(lambda _: 404) as proxy:
        for name in ("HTTP_PROXY", "http_proxy", "ALL_PROXY", "all_proxy"):
            onit.environment[name] = proxy.url
        if exempt:
            onit.environment["NO_PROXY"] = exempt
        onit.start()

        assert onit.send("Merge it.").outcome() == ("input_required", "Which branch?")
        assert [it for it in proxy.requests if "127.0.0.1" in it.path] == []


@pytest.mark.parametrize("agent", ["hermes"], indirect=True)
def test_so_does_hermes_with_the_proxy_in_its_env_file(onit, agent, model):
    model.script(agent.outcome("ask_caller", "Which branch?"), Say("Asked."))
    with Receiver(lambda _: 404) as proxy:
        lines = f"http_proxy={proxy.url}\nno_proxy=a.example\nNO_PROXY=a.example\n"
        (agent.home / ".hermes/.env").write_text(lines)
        onit.start()

        assert onit.send("Merge it.").outcome() == ("input_required", "Which branch?")
        assert [it for it in proxy.requests if "127.0.0.1" in it.path] == []


@pytest.mark.parametrize("agent", ["claude"], indirect=True)
@pytest.mark.parametrize("launcher", [[], ["bwrap", "--dev-bind", "/", "/", "--die-with-parent"]])
def test_a_restart_commits_none_of_the_sandboxs_placeholders(onit, agent, model, project, launcher):
    """Under this launcher the agent dies with no chance to remove them."""
    create_repository(project, {"readme": "Hello."})
    model.script(agent.shell("echo work >work.txt; sleep 600"), Say("Done."))
    onit.start(worker={"workspace": "worktree", "launcher": launcher})
    task = onit.send("Work.")
    wait_for("the command", lambda: list(agent.home.glob(".local/share/onit/*/*/*/work.txt")))

    onit.kill()
    onit.start()

    branch = task.outcome()[1].removeprefix("Done.\n\nBranch: ")
    assert git(project, "diff", "--name-only", "main", branch) == "work.txt"
