"""Issues through SIGKILLs of onit, and through answers that get lost."""

import random
from collections import Counter

from rig.wait import wait_for


def test_each_request_has_one_run_one_outcome_and_one_pull_request(onit, team, relay):
    # GitHub asks for a second between two writes.
    issues, kills = (100, 30) if team.is_gitea else (12, 6)
    dice = random.Random(1)
    relay.loses = lambda it: dice.random() < (0.15 if it.method != "GET" else 0.003)
    onit.start(worker={"reattach_seconds": 600, "max_attempts": 100})
    kill_after, numbers = set(dice.sample(range(issues), kills)), []

    for index in range(issues):
        numbers.append(issue := team.issue())
        team.say(issue, "@onit go", "eve")
        dice.choice([team.label, team.assign, lambda it: team.say(it, "@onit go")])(issue)
        if index in kill_after:
            wanted = len(relay.calls) + dice.randrange(5, 120)
            wait_for("some calls", lambda wanted=wanted: len(relay.calls) > wanted, 0.005)
            onit.kill()
            onit.start()

    outcomes = [team.wait_for_post(it) for it in numbers]
    onit.wait_until_idle()
    assert [it for it in outcomes if "Pull request: " not in it] == []
    assert Counter(len(team.posts(it, "outcome")) for it in numbers) == {1: issues}
    closed = [int(it["body"].split("Closes #")[1].split(".")[0]) for it in team.pulls()]
    assert sorted(closed) == numbers
    assert len(onit.runs()) == issues
