"""The real agents in pods, against the scripted model."""

import sys
import threading
from pathlib import Path

import pytest

import cluster
from harness.agents import AGENTS
from harness.model import SUMMARY, Model
from harness.steps import Hold, Say
from rig.wait import wait_for

CONFINE = Path(__file__).with_name("confine.sh").read_text()


@pytest.fixture
def model(own_cluster):
    with Model(cluster.ADDRESS) as model:
        threading.Thread(target=model.serve_forever, args=[0.05]).start()
        yield model
        model.shutdown()
    print(*model.requests, sep="\n")


@pytest.fixture(params=AGENTS)
def agent(request, onit, root, model):
    """The tests' image has no agents, so this machine's programs are mounted, read-only."""
    agent = AGENTS[request.param](root / "settings", "http://127.0.0.1:8000")
    pod, programs = onit.template, cluster.AGENTS_FOLDER
    for folder in {"/usr", "/lib", "/etc/alternatives", programs, sys.base_prefix}:
        cluster.mount(pod, folder, folder)
    cluster.mount(pod, onit.binary, "/opt/onit")
    cluster.mount(pod, agent.home, "/settings")
    # For the namespaces of confine.sh.
    pod["spec"]["securityContext"]["seccompProfile"] = {"type": "Unconfined"}
    variables = {
        "PATH": f"/opt:{programs}/bin:/usr/bin",
        "MODEL": model.url.removeprefix("http://"),
        "VARIABLES": " ".join(f"{name}={it}" for name, it in agent.environment().items()),
    }
    onit.container["env"] = [{"name": name, "value": it} for name, it in variables.items()]
    if agent.kind == "hermes":
        onit.container["env"].append({"name": "HERMES_HOME", "value": "/settings/.hermes"})
    onit.config["worker"] |= {
        "kind": agent.kind,
        "command": [agent.kind],
        "launcher": ["sh", "-c", CONFINE, "confine"],
        "permissions": "full",
        "workspace": "worktree",
        "git": {"patch": True},
    }
    return agent


def test_a_follow_up_resumes_in_another_pod_and_the_caller_gets_both_patches(
    onit, agent, model, clone
):
    onit.start()
    model.script(agent.shell("echo fixed >sum.py; uname -n >first-pod"), Say("FIRST-ANSWER"))
    first = onit.send("Fix the sum.")
    assert first.outcome()[1].startswith("FIRST-ANSWER")

    model.script(
        agent.shell("echo tested >>sum.py; uname -n >second-pod"),
        agent.outcome("complete", "Done."),
    )
    second = onit.send("Now test it.", context=first.context)

    assert second.outcome()[1].startswith("Done.")
    assert "echo fixed" in model.first_turn_with("Now test it.").said, "its own earlier step"
    assert (clone(first) / "sum.py").read_text() == "fixed\n"
    folder = clone(second)
    assert (folder / "sum.py").read_text() == "fixed\ntested\n"
    assert (folder / "first-pod").read_text() != (folder / "second-pod").read_text()


@pytest.mark.parametrize("agent", ["claude"], indirect=True)
def test_it_is_summarized_steered_and_checked(onit, agent, model):
    onit.start(
        worker={"follow_ups": "steer"},
        progress={"interval_seconds": 5},
        summary={"timeout_seconds": 60},
    )
    midway = Hold()
    model.script(midway, agent.shell("true"), Say("Steered."))
    task = onit.send("Work.")
    midway.wait_until_reached()

    task.follow_up("STEERING-MARKER")
    wait_for("an update by the agent", lambda: any(SUMMARY in it for it in task.updates()))
    midway.release()

    assert task.outcome()[1].startswith("Steered.")
    assert "STEERING-MARKER" in model.turns[-1].said
    assert onit.events(task.id).count("started") == 1
    assert "Claude Code has a login" in onit.run("doctor", "--config", onit.config_file).stdout
