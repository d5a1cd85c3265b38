"""What the operator sees of an agent at work."""

from harness.steps import Hold, Say
from rig.git import create_repository
from rig.onit import ADMIN_TOKEN
from rig.wait import wait_for


def test_the_log_and_the_diff_show_what_an_agent_is_doing(onit, agent, model):
    create_repository(onit.project, {"answer": "41\n"})
    onit.start(worker={"workspace": "worktree", "log": True}, progress={"interval_seconds": 1})
    long = f"echo {'x' * 100} >/dev/null; echo 42 >answer # TOOL-ARGUMENT"
    model.script(
        agent.shell(long),
        agent.shell("sed s/42/RESULT-OF-/ answer | sed s/$/IT/; exit 3\n# SECOND-LINE"),
        midway := Hold(),
        Say("Done."),
    )
    task = onit.send("Fix it.")
    midway.wait_until_reached()

    def show(command):
        ran = onit.run(command, task.id, "--to", onit.admin_url, "--token", ADMIN_TOKEN)
        assert ran.returncode == 0, ran.stderr
        return ran.stdout

    wait_for("the second call's end", lambda: " failed " in show("log"))
    first, second = show("log").splitlines()
    assert long in first
    assert first.split()[1] == "ok"
    assert second.endswith("exit 3 …")
    assert show("diff").count("diff --git") == 1
    assert show("diff").endswith("-41\n+42\n")
    midway.release()
    assert task.outcome()[0] == "completed"
    assert onit.places_holding("TOOL-ARGUMENT", task) == ["journal"]
    assert onit.places_holding("SECOND-LINE", task) == []
    assert onit.places_holding("RESULT-OF-IT", task) == []
    assert not any("TOOL-ARGUMENT" in it.text for it in model.summaries)
