"""What a released onit knew of its agents, its callers and their spending still holds."""

import json

import pytest

from rig.onit import CALLER_TOKENS
from rig.wait import wait_for
from rig.wire import HttpError

from .answers import assert_kept
from .migration import upgrade
from .releases import since

pytestmark = since("254f5d8")


@pytest.fixture(autouse=True)
def _has_a_reviewer(onit, turns):
    onit.configure(
        callers=CALLER_TOKENS,
        worker={"peers": ["reviewer"]},
        agents={"reviewer": {"command": turns.command, "price": {"input": 1000, "output": 1000}}},
    )


def spend(**usage):
    return f"call usage '{json.dumps(usage)}'; echo Done."


def complete(onit, caller, script):
    task = caller.send(script)
    onit.wait_for_rest(task.id, "completed")
    return task


def totals(onit, by):
    names = ("tasks", "input_tokens", "output_tokens", "cost_usd", "unpriced_tokens")
    return {it[by]: [it[name] for name in names] for it in onit.admin(f"usage?by={by}")["usage"]}


def test_usage_is_kept_and_added_to(onit):
    onit.start()
    complete(onit, onit.caller(), spend(input_tokens=900, output_tokens=40, cost_usd=0.5))
    complete(onit, onit.caller(), spend(input_tokens=7, output_tokens=3))
    complete(onit, onit.caller("nightly", agent="reviewer"), spend(input_tokens=250))
    routes = ["usage?by=caller", "usage?by=agent", "usage?by=day"]
    before = [onit.admin(route) for route in routes]

    upgrade(onit)

    assert_kept(before, [onit.admin(route) for route in routes])
    complete(onit, onit.caller(), spend(input_tokens=100, output_tokens=10, cost_usd=0.25))
    ci, nightly = [3, 1007, 53, 0.75, 10], [1, 250, 0, 0.25, 0]
    assert totals(onit, "caller") == {"ci": ci, "nightly": nightly}
    assert totals(onit, "agent") == {"worker": ci, "reviewer": nightly}


@pytest.mark.parametrize(
    "limit", [{"tasks_per_day": 1}, {"tokens_per_day": 900}, {"dollars_per_day": 0.5}], ids=str
)
def test_a_budget_that_was_used_up_still_is(onit, limit):
    onit.start(budgets={"ci": limit})
    task = onit.send(spend(input_tokens=900, cost_usd=0.5))
    task.outcome()

    upgrade(onit)

    with pytest.raises(HttpError, match=f"HTTP 429.*{next(iter(limit))}"):
        onit.send("echo Done.")
    assert onit.caller("nightly").send("echo Done.").outcome() == ("completed", "Done.")


def test_a_task_that_waits_for_a_budget_runs_once_that_is_raised(onit, turns):
    onit.start(worker={"max_concurrent": 1}, budgets={"ci": {"tokens_per_day": 100}})
    spender = onit.send(f"pause; {spend(input_tokens=900)}; pause")
    turn = turns.paused(spender.id)
    waiting = onit.send("echo Done.")
    onit.wait_for_phase(waiting.id, "queued")
    turn.resume()
    onit.wait_for_rest(spender.id, "failed")

    upgrade(onit)

    onit.wait_for_phase(waiting.id, "queued")
    # Once a later task has had the one slot, this one was passed over.
    complete(onit, onit.caller("nightly"), "echo Done.")
    assert turns.count(waiting.id) == 0
    onit.configure(budgets={"ci": {"tokens_per_day": 1000}})
    onit.admin("reload", {})
    assert waiting.outcome() == ("completed", "Done.")


def test_a_paused_agent_stays_so_until_it_is_resumed(onit, turns):
    onit.start()
    onit.admin("pause?agent=reviewer", {})
    task = onit.caller(agent="reviewer").send("echo Done.")
    onit.wait_for_phase(task.id, "queued")

    upgrade(onit)

    onit.wait_for_phase(task.id, "queued")
    complete(onit, onit.caller(), "echo Done.")
    paused = [it["name"] for it in onit.admin("actors")["agents"] if it["paused"]]
    assert (paused, turns.count(task.id)) == (["reviewer"], 0)
    onit.admin("resume?agent=reviewer", {})
    assert task.outcome() == ("completed", "Done.")


def test_added_callers_keep_their_tokens_and_withdrawn_tokens_stay_so(onit):
    onit.start()
    tokens = [onit.admin("callers", {"name": name})["token"] for name in ("alice", "bob")]
    alice = onit.caller(token=onit.admin("callers/alice/rotate", {})["token"])
    onit.call_admin("callers/bob", method="DELETE").check()
    task = alice.send("outcome ask_caller Which?")
    onit.wait_for_rest(task.id, "input_required")
    before = [onit.admin("callers"), onit.admin("actions")]

    upgrade(onit)

    assert_kept(before, [onit.admin("callers"), onit.admin("actions")])
    task.follow_up('echo "Done for $ONIT_CALLER."')
    assert task.outcome() == ("completed", "Done for alice.")
    for token in tokens:
        with pytest.raises(HttpError, match="HTTP 401"):
            onit.caller(token=token).send("echo Done.")
    with pytest.raises(HttpError, match="HTTP 409"):
        onit.admin("callers", {"name": "bob"})


def test_a_task_stays_with_its_agent(onit):
    onit.config["agents"]["reviewer"]["env"] = {"ROLE": "the reviewer"}
    onit.start()
    task = onit.caller(agent="reviewer").send("outcome ask_caller Which?")
    onit.wait_for_rest(task.id, "input_required")

    upgrade(onit)

    with pytest.raises(AssertionError, match="-32001"):
        onit.caller().call("GetTask", id=task.id)
    task.follow_up('echo "Done by $ROLE."')
    assert task.outcome() == ("completed", "Done by the reviewer.")
    assert [it["task_id"] for it in onit.admin("tasks?agent=reviewer")["tasks"]] == [task.id]


def test_work_for_another_agent_ends_and_is_charged_to_whoever_began_it(onit, turns):
    onit.start()
    task = onit.send("delegate reviewer pause")
    (review,) = wait_for("the review", lambda: onit.admin("tasks?agent=reviewer")["tasks"])
    turns.paused(review["task_id"])
    onit.wait_for_phase(task.id, "parked")

    upgrade(onit)

    rerun = turns.paused(review["task_id"], 2)
    rerun.call("usage", {"input_tokens": 250}).check()
    rerun.finish("complete", "Reviewed.")
    woken = turns.paused(task.id, 2)
    assert_kept([{"task_id": review["task_id"], "text": "Reviewed."}], woken.results())
    woken.finish("complete", "Done.")
    assert task.outcome() == ("completed", "Done.")
    assert totals(onit, "caller") == {"ci": [2, 250, 0, 0.25, 0]}
