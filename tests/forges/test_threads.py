"""The thread as the conversation, and the pull request's life."""

import json
import re

import pytest

from forge.relay import Relay
from forge.server import Answer
from rig.git import git
from rig.wait import wait_for


@pytest.fixture
def pull(onit, team):
    """One that onit has opened for a labeled issue."""
    onit.start()
    team.label(issue := team.issue())
    team.wait_for_post(issue)
    [pull] = team.pulls()
    return pull["number"], pull["head"]["ref"]


def test_progress_is_one_comment_and_a_colleague_answers_the_question(onit, team):
    onit.start(progress={"interval_seconds": 1})
    issue = team.issue()
    team.say(issue, "@onit\n$ hold; ask 'Which colour?'")
    first = team.wait_for_post(issue, "progress")
    wait_for("an edit", lambda: team.posts(issue, "progress") != [first])
    onit.release()
    assert team.wait_for_post(issue, "question").endswith("Which colour?")

    team.say(issue, "$ echo Red.", "eve")
    team.say(issue, "$ echo Blue.", "bob")
    team.say(issue, "$ echo Green.")

    assert team.wait_for_post(issue) == "Blue."
    onit.wait_until_idle()
    assert team.posts(issue, "progress") == ["This work has ended."]
    assert (len(team.posts(issue)), len(onit.admin("tasks")["tasks"])) == (3, 1)


@pytest.mark.parametrize("way", ["comment", "close"])
def test_a_task_is_canceled_from_its_thread(onit, team, way):
    onit.start()
    team.say(issue := team.issue(), "@onit\n$ hold")
    wait_for("its run", onit.runs)
    team.say(issue, "@onit cancel", "eve")
    onit.wait_for_polls()
    assert onit.admin("tasks")["tasks"][0]["state"] == "working"

    team.say(issue, "@onit cancel", "bob") if way == "comment" else team.close(issue)

    assert team.wait_for_post(issue) == "The task was canceled."


def test_a_budget_is_the_persons_and_workflows_are_protected(onit, team):
    onit.start(budgets={"bob": {"tasks_per_day": 0}})
    issue = team.issue()

    team.say(issue, "@onit go", "bob")
    team.say(issue, "@onit\n$ mkdir .github/workflows; echo >.github/workflows/ci.yml; echo Done.")

    assert "tasks_per_day is used up" in team.wait_for_post(issue, "reply")
    assert "has protected: .github/workflows/ci.yml" in team.wait_for_post(issue)
    assert team.pulls() == []


@pytest.mark.parametrize("forge", ["gitea"], indirect=True)
def test_a_workers_words_mention_no_one_and_close_nothing(onit, team):
    onit.start()
    other, issue = team.issue(), team.issue()
    team.say(issue, f"@onit\n$ echo >work; printf 'Fixes #%s. Ask @%s.' {other} rita")
    team.wait_for_post(issue)

    team.merge(team.pulls()[0]["number"])

    wait_for(
        "its issue to close", lambda: team.call("alice", "GET", f"issues/{issue}")["closed_at"]
    )
    assert team.call("alice", "GET", f"issues/{other}")["state"] == "open"
    assert team.call("rita", "GET", "issues?state=all&mentioned_by=rita") == []


def test_red_ci_comes_back_for_its_rounds_until_a_person_speaks_or_pushes(onit, team, pull):
    number, branch = pull
    team.set_status(branch, "pending", name="slow")
    team.set_status(branch, "failure", "3 TESTS FAILED")
    onit.wait_for_polls(5)
    assert len(onit.runs()) == 1
    team.set_status(branch, "success", name="slow")

    for count in (1, 2):
        team.wait_for_post(number, number=count)
        team.set_status(branch, "failure")
    assert "used up my tries" in team.wait_for_post(number, "reply")
    assert "3 TESTS FAILED" in onit.runs()[1]

    team.say(number, "Hm.", "bob")
    for count in (3, 4):
        team.wait_for_post(number, number=count)
        team.set_status(branch, "failure")
    team.wait_for_post(number, "reply", 2)

    team.push(branch, {"polish": "1\n"})
    team.set_status(branch, "failure")
    team.wait_for_post(number, number=5)
    assert (len(onit.runs()), len(team.pulls()), team.read(branch, "polish")) == (6, 1, "1")


@pytest.mark.parametrize("forge", ["github"], indirect=True)
def test_a_failed_job_brings_the_end_of_its_log_from_a_host_that_gets_no_token(onit, team, pull):
    number, branch = pull
    [repository] = team.forge.repositories.values()
    with Relay("") as storage:
        storage.interjects = lambda _: Answer(200, b"early\n" * 100_000 + b"THE-CAUSE\n")
        repository.log_url = storage.url
        run = {"id": 5, "name": "CI", "conclusion": "failure"}
        repository.lists["runs", team.head(branch)].append(run)

        team.wait_for_post(number)
        storage.shutdown()

    assert "the log of test:\n" + "early\n" * 49 + "THE-CAUSE\n" in onit.runs()[1]
    [(call, _)] = storage.calls
    assert (call.target, call.headers["authorization"]) == ("/2", None)


def test_a_review_is_one_task_with_its_inline_comments(onit, team, pull):
    number, branch = pull

    team.review(number, "A stranger's.", "NOT-THIS", "rita")
    team.review(number, "Nearly.", "RENAME-THIS")

    team.wait_for_post(number)
    onit.wait_until_idle()
    [_, run] = onit.runs()
    assert "RENAME-THIS" in run
    assert run.endswith("Nearly.")
    assert "NOT-THIS" not in run
    assert len(team.read(branch, "work").split()) == 2


def test_a_conflict_comes_back_once(onit, team, pull):
    number, _ = pull

    team.push("main", {"work": "theirs\n"})

    team.wait_for_post(number)
    assert "work\n</untrusted" in onit.runs()[1]
    assert "Merge origin/main" in onit.runs()[1]


@pytest.mark.parametrize("is_merged", [True, False])
def test_the_end_cancels_frees_and_is_recorded(onit, team, pull, is_merged):
    number, _ = pull
    team.say(number, "@onit\n$ hold")
    wait_for("its run", lambda: onit.runs()[1:])
    [worktrees] = onit.folder.glob(".local/share/onit/*/worktrees")

    team.merge(number) if is_merged else team.close(number)

    assert team.wait_for_post(number) == "The task was canceled."
    wait_for("its checkout to go", lambda: not any(worktrees.iterdir()))
    usage = ["usage", "--config", onit.config_file]
    [ended] = json.loads(onit.run(*usage, "--json").stdout)["pull_requests"]
    assert (ended["merged"], ended["caller"]) == (is_merged, "alice")
    assert onit.run(*usage).stdout.endswith(f"{int(is_merged)} of 1 were merged.\n")
    assert len(team.pulls()) == 1


def test_the_thread_hears_only_that_an_approval_waits(onit, team):
    request = json.dumps({"tool": "shell", "request": "the-secret-command"})
    (onit.folder / "request").write_text(request)
    onit.start(worker={"approvals": "operator"}, progress={"interval_seconds": 1})
    team.say(issue := team.issue(), '@onit\n$ call approval "$(cat ~/request)"; echo Done.')

    wait_for("word of it", lambda: "approv" in "".join(team.posts(issue, "progress")))
    team.say(issue, "yes")
    onit.wait_for_polls()
    [waiting] = onit.admin("approvals")["approvals"]
    assert "secret" not in "".join(team.posts(issue))
    assert onit.admin("overview")["agents"][0]["forge"]["open_requests"] == 1
    onit.admin(f"approvals/{waiting['id']}", {"approved": True})

    assert "Done." in team.wait_for_post(issue)


def test_a_merge_closes_no_issue_that_only_a_commit_names(onit, team):
    onit.start()
    other, issue = team.issue(), team.issue()
    commit = f"echo 1 >work; git add work; git commit -qm 'Fixes #{other}'; echo 2 >more"
    team.say(issue, f"@onit closes #{other}\n$ {commit}; echo Done.")
    team.wait_for_post(issue)
    [pull] = team.pulls()
    messages = git(team.folder, "log", "--format=%B", team.head(pull["head"]["ref"]))

    team.merge(pull["number"])

    assert f"Fixes issue #{other}" in messages
    assert not re.search(r"(fixes|closes) #", messages, re.IGNORECASE)
    if team.is_gitea:
        wait_for("its end", lambda: team.call("alice", "GET", f"issues/{issue}")["closed_at"])
        assert team.call("alice", "GET", f"issues/{other}")["state"] == "open"
