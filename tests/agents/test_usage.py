"""onit's totals are what the model has served."""

import pytest

from harness.steps import Call, Hold, Say
from rig.wait import wait_for

PRICE = {"input": 1000, "cached_input": 100, "output": 10000}
DOLLARS_A_CALL = 0.033


def assert_totals(onit, agent, model):
    onit.wait_until_idle()
    [used], calls = onit.admin("usage")["usage"], len(model.answered)
    assert (used["input_tokens"], used["output_tokens"]) == (12 * calls, 3 * calls)
    assert used["unpriced_tokens"] == 0
    if agent.kind == "claude":
        assert 0 < used["cost_usd"] < 0.001 * calls
    else:
        assert used["cost_usd"] == pytest.approx(DOLLARS_A_CALL * calls)


def errand_for(agent):
    return {
        "claude": Call("Agent", {"description": "Count", "prompt": "THE-ERRAND"}),
        "codex": Call(
            "collaboration.spawn_agent",
            {"task_name": "count", "message": "THE-ERRAND", "fork_turns": "none"},
        ),
        "hermes": Call("delegate_task", {"goal": "THE-ERRAND"}),
    }[agent.kind]


def test_a_sub_agent_a_cancel_and_a_resume_are_each_counted_once(onit, agent, model):
    def is_errand(request):
        return "THE-ERRAND" in request.said and "THE-REQUEST" not in request.said

    model.rule = lambda request: Say("Counted.") if is_errand(request) else None
    onit.start(worker={"price": PRICE})
    model.script(errand_for(agent), waiting := Hold(), agent.shell("true"), Say("Done."))
    task = onit.send("THE-REQUEST", context="c")
    wait_for("the sub-agent", lambda: any(map(is_errand, model.answered)))
    waiting.release()
    assert task.outcome()[0] == "completed"
    assert_totals(onit, agent, model)

    model.script(agent.shell("touch began; sleep 600"))
    task = onit.send("Go on with THE-REQUEST.", context="c")
    wait_for("the command", (onit.project / "began").exists)
    task.cancel()
    assert_totals(onit, agent, model)

    model.script(agent.outcome("complete", "Done again."), Say("Done."))
    assert onit.send("Finish THE-REQUEST.", context="c").outcome()[0] == "completed"
    assert_totals(onit, agent, model)


def test_summaries_count(onit, agent, model):
    onit.start(
        worker={"price": PRICE}, progress={"interval_seconds": 15}, summary={"timeout_seconds": 120}
    )
    model.script(working := Hold(), Say("Done."))
    task = onit.send("Take your time.")
    wait_for("an update", task.updates)
    working.release()

    assert task.outcome()[0] == "completed"
    assert model.summaries
    assert_totals(onit, agent, model)


def test_a_turn_is_stopped_midway_at_its_budget(onit, agent, model):
    model.rule = lambda _: agent.shell(f"sleep 0.3; echo {len(model.turns)}")
    onit.start(budgets={"ci": {"tokens_per_day": 40}})

    state, cause = onit.send("Never stop.").outcome()

    assert (state, "tokens_per_day" in cause) == ("failed", True)
