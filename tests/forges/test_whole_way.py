"""From an issue to a merge, with the real Claude Code."""

import pytest

from harness.agents import Claude
from harness.onit import OnitWithAgent
from harness.steps import Say
from rig.wait import wait_for

CHECK = ["sh", "-c", '[ "$(cat answer)" = 42 ] || { echo WRONG-ANSWER; exit 1; }']


def test_an_issue_becomes_a_merged_pull_request(root, project, team, table, model):
    claude = Claude(root / "home", model.url)

    def next_turn(command, answer, *more):
        model.script(claude.shell(command), Say(answer), *more)

    with OnitWithAgent(root, project, claude) as onit:
        onit.start(worker={"forge": table, "check": {"command": CHECK}})
        model.script(claude.outcome("ask_caller", "Which colour?"), Say("Asked."))
        team.label(issue := team.issue("eve", "Paint it", "It is bare."))
        team.wait_for_post(issue, "question")

        done = claude.onit_tool("complete", text="Painted it.", title="Paint it blue")
        next_turn(
            "echo blue >work; echo 41 >answer",
            "Done.",
            claude.shell("echo 42 >answer"),
            done,
            Say("Done."),
        )
        team.say(issue, "Blue.", "bob")
        assert "after going back to the worker once" in team.wait_for_post(issue)
        assert "It is bare." in model.first_turn_with("WRONG-ANSWER").text
        [pull] = team.pulls()
        number, branch = pull["number"], pull["head"]["ref"]
        assert pull["title"] == "Paint it blue"
        assert f"onit: Commit {team.head(branch)[:12]} passed the check" in pull["body"]
        assert pull["body"].endswith("Painted it.")

        next_turn("echo Blue >work", "Capitalised.")
        team.set_status(branch, "failure", "LINT-SAYS-CAPITALS")
        assert team.wait_for_post(number).startswith("Capitalised.")
        assert "LINT-SAYS-CAPITALS" in model.turns[-1].said

        team.push(branch, {"polish": "bobs\n"})
        next_turn("[ -e polish ] && echo Navy >work", "Darker.")
        team.review(number, "Nearly.", "MAKE-IT-DARKER")
        assert team.wait_for_post(number, number=2).startswith("Darker.")
        assert "MAKE-IT-DARKER" in model.turns[-1].said

        next_turn(
            "git merge origin/main; echo Navy gloss >work; git add work; git commit --no-edit",
            "Merged.",
        )
        team.push("main", {"work": "gloss\n"})
        assert team.wait_for_post(number, number=3).startswith("Merged.")

        team.merge(number)
        [ended] = wait_for(
            "the merge to be known", lambda: onit.admin("usage").get("pull_requests")
        )
        assert (team.read("main", "work"), team.read("main", "polish")) == ("Navy gloss", "bobs")
        total = sum(it["cost_usd"] for it in onit.admin("usage")["usage"])
        assert (ended["merged"], ended["cost_usd"]) == (True, pytest.approx(total))
        assert len(team.pulls()) == 1
