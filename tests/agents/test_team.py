"""Two agents in one onit: Claude Code writes, and Codex reviews."""

import json
import re
import shlex
import subprocess

import pytest

from harness.agents import Codex
from harness.steps import Hold, Say
from rig.git import create_repository
from rig.wire import HttpError

CONFIG = """
[agents.api]
kind = "claude"
model = "sonnet"
directory = "api"
git.patch = true
peers = ["api-review"]

[agents.api-review]
kind = "codex"
directory = "api"
workspace = "worktree"
permissions = "read-only"
price = { input = 1.25, cached_input = 0.125, output = 10 }

[budgets.default]
dollars_per_day = 20
"""

pytestmark = pytest.mark.parametrize("agent", ["claude"], indirect=True)


@pytest.fixture
def team(onit, agent, model, project):
    """Serves them on free ports. Gives a way to run the operator's commands."""
    create_repository(project / "api", {"sum.py": "original-marker\n"})
    onit.environment |= Codex(agent.home, model.url).environment()
    onit.environment |= {f"ONIT_{it}__LISTEN": "127.0.0.1:0" for it in ("SERVER", "ADMIN")}
    onit.config_file = project / "team.toml"
    onit.config_file.write_text(CONFIG)

    def operate(*arguments):
        ran = onit.run(*arguments, "--config", onit.config_file)
        assert ran.returncode == 0, ran.stdout + ran.stderr
        return ran.stdout.strip()

    operate("doctor")
    onit.serve()
    return operate


def is_reviewers(request):
    return "input" in request.body


def test_two_rounds_of_review_through_a_rotation_and_a_change_of_model(onit, team, agent, model):
    old = onit.caller(agent="api", token=team("callers", "add", "alice"))
    reviews = iter([Say("FIRST-REVIEW: mend it."), Say("SECOND-REVIEW: good.")])
    model.rule = lambda request: next(reviews) if is_reviewers(request) else None
    midway = Hold()
    model.script(
        agent.shell("echo draft-marker > sum.py"),
        midway,
        agent.onit_tool("delegate", peer="api-review", text="Review my change."),
        Say("Waiting."),
        agent.shell("echo mended-marker > sum.py"),
        agent.onit_tool("delegate", peer="api-review", text="Review it again."),
        Say("Waiting again."),
        Say("Reviewed twice."),
    )
    task = old.send("Fix the sum, and have it reviewed.")
    midway.wait_until_reached()

    alice = onit.caller(agent="api", token=team("callers", "rotate", "alice"))
    onit.config_file.write_text(onit.config_file.read_text().replace('"sonnet"', '"haiku"'))
    assert team("reload") == "Reloaded."
    with pytest.raises(HttpError, match="HTTP 401"):
        task.read()
    midway.release()

    task = type(task)(alice, task.id, task.context)
    state, answer = task.outcome()
    assert (state, answer.splitlines()[0]) == ("completed", "Reviewed twice.")
    first, second = (it.said for it in model.turns if is_reviewers(it))
    assert "-original-marker\n+draft-marker" in first
    assert "-original-marker\n+mended-marker" in second
    assert "FIRST-REVIEW" in second, "it remembers its last review"
    coders = [it for it in model.turns if not is_reviewers(it)]
    assert "SECOND-REVIEW" in coders[-1].said
    models = [re.search("sonnet|haiku", it.body["model"])[0] for it in coders]
    assert models == ["sonnet"] * 3 + ["haiku"] * 4, "the running turn kept its model"
    shown = json.loads(team("tasks", task.id, "--json"))
    assert [it["event"] for it in shown["timeline"]].count("started") == 3

    by_agent = json.loads(team("usage", "--by", "agent", "--json"))["usage"]
    assert [(it["agent"], it["tasks"]) for it in by_agent] == [("api", 1), ("api-review", 2)]
    assert all(it["cost_usd"] > 0 and it["unpriced_tokens"] == 0 for it in by_agent)
    (total,) = json.loads(team("usage", "--json"))["usage"]
    assert total["caller"] == "alice"
    assert total["cost_usd"] == pytest.approx(sum(it["cost_usd"] for it in by_agent))
    costs = [it for it in shown["timeline"] if it.get("conversation_cost_usd")]
    assert by_agent[0]["cost_usd"] == pytest.approx(costs[-1]["conversation_cost_usd"])


def test_open_resumes_each_agents_conversation(onit, team, model):
    token = team("callers", "add", "alice")
    for name, without_a_terminal in [
        ("api", lambda words: [*words, "--print", "Go on."]),
        ("api-review", lambda words: [*words[:-2], "exec", *words[-2:], "Go on."]),
    ]:
        model.script(Say("ANSWER-MARKER"), Say("Going on."))
        task = onit.caller(agent=name, token=token).send("Work.")
        assert task.outcome()[0] == "completed"

        _, folder, _, *words = shlex.split(team("open", task.id))

        options = {"cwd": folder, "env": onit.environment, "stdin": subprocess.DEVNULL}
        subprocess.run(without_a_terminal(words), check=True, timeout=120, **options)
        assert "ANSWER-MARKER" in model.turns[-1].said
        assert "Go on." in model.turns[-1].said

        model.script(Say("Next."))
        later = onit.caller(agent=name, token=token).send("More.", context=task.context)
        assert later.outcome()[0] == "completed"
        assert json.loads(team("tasks", later.id, "--json"))["usage"]["input_tokens"] == 12
