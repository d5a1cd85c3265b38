"""Limits and refusals, as the real agents report them."""

import time
from collections import Counter

import pytest

from harness.steps import Refuse, Say
from rig.wait import wait_for

BACKLOG = 30


def claudes_limit(reset):
    return Refuse(
        429,
        {
            "anthropic-ratelimit-unified-status": "rejected",
            "anthropic-ratelimit-unified-reset": str(reset),
            "anthropic-ratelimit-unified-representative-claim": "five_hour",
            "retry-after": "3600",
        },
    )


def with_a_subscription(onit):
    onit.environment["CLAUDE_CODE_OAUTH_TOKEN"] = onit.environment.pop("ANTHROPIC_API_KEY")


class BadHour:
    """Two brief rate limits, then a usage limit. One conversation is refused throughout."""

    def __init__(self, limit_seconds):
        self.limit_seconds = limit_seconds
        self.reset = None
        self.seen = Counter()

    def __call__(self, request):
        if self.seen["good"] >= 18 and self.reset is None:
            self.reset = int(time.time()) + self.limit_seconds
        if self.reset and time.time() < self.reset:
            return self.count("limit", claudes_limit(self.reset))
        if "FORBIDDEN-TOPIC" in request.said:
            return self.count("refused", Refuse(403))
        if self.seen["brief"] < min(self.seen["good"] // 6, 2) * 2:
            return self.count("brief", Refuse(429))
        return self.count("good", Say("Done."))

    def count(self, kind, step):
        self.seen[kind] += 1
        return step


@pytest.mark.parametrize("agent", ["claude"], indirect=True)
def test_a_backlog_gets_through_a_bad_hour_but_for_the_refused_conversation(onit, model):
    model.rule = hour = BadHour(limit_seconds=25)
    with_a_subscription(onit)
    worker = {"outage_seconds": 15, "max_concurrent": 2, "env": {"CLAUDE_CODE_MAX_RETRIES": "0"}}
    onit.start(worker=worker | {"permissions": "read-only"}, authority={"retry_seconds": 0.2})

    refused = [onit.send("FORBIDDEN-TOPIC", context="refused") for _ in range(2)]
    others = [onit.send(f"Job {n}.", context=f"c{n % 14}") for n in range(BACKLOG - len(refused))]

    assert {task.outcome() for task in others} == {("completed", "Done.")}
    assert {task.outcome() for task in refused} == {
        ("failed", "The agent is unavailable: its login failed.")
    }
    assert hour.seen["brief"] == 4
    assert 1 <= hour.seen["limit"] <= 4, "hardly any turn starts under the limit"


@pytest.mark.parametrize("agent", ["codex"], indirect=True)
@pytest.mark.parametrize("has_headers", [True, False])
def test_codex_waits_for_the_reset_of_its_limit(onit, model, has_headers):
    reset = int(time.time()) + 3 * 3600
    headers = {"x-codex-primary-used-percent": "100.0", "x-codex-primary-reset-at": str(reset)}
    error = {"type": "usage_limit_reached", "resets_at": reset}
    model.script(Refuse(429, headers if has_headers else {}, error))
    # Without the headers, Codex tells the time only as its user's clock has it.
    onit.environment["TZ"] = "XXX-5:30"
    onit.start(worker={"outage_seconds": 0.1}, progress={"interval_seconds": 1})

    task = onit.send("Say something.")

    until = time.strftime("%H:%M UTC", time.gmtime(reset if has_headers else reset + 60))
    wait_for("an update with the reset", lambda: any(until in it for it in task.updates()))
    assert len(model.turns) == 1


@pytest.mark.parametrize("agent", ["claude"], indirect=True)
def test_a_spent_budget_is_an_outage_although_it_comes_as_400(onit, model):
    message = (
        "You have reached your specified API usage limits. "
        "You will regain access on 2100-01-01 at 00:00 UTC."
    )
    model.script(Refuse(400, error={"message": message}))
    onit.start(worker={"outage_seconds": 0.1}, authority={"retry_seconds": 0.2})

    assert onit.send("Say something.").outcome() == (
        "failed",
        "The agent is unavailable: it is over its limit until 00:00 UTC on 2100-01-01.",
    )


def test_a_message_that_is_too_long_fails_its_own_task_and_not_the_next(onit, model):
    error = {
        "code": "context_length_exceeded",
        "message": "prompt is too long: 250000 tokens > 200000 maximum",
    }
    model.rule = lambda it: Refuse(400, error=error) if "HUGE" in it.said else Say("Fine.")
    onit.start()

    outcomes = [onit.send(text, context="one").outcome() for text in ("Hi.", "HUGE", "Hi again.")]

    assert outcomes[0] == outcomes[2] == ("completed", "Fine.")
    assert outcomes[1][0] == "failed"
    assert "too long for the model" in outcomes[1][1]


def test_a_conversation_that_the_model_comes_to_refuse_is_replaced(onit, model):
    model.rule = lambda it: Refuse(400) if "OLD-ANSWER" in it.said else None
    model.script(Say("OLD-ANSWER"), Say("Second."), Say("Third."))
    onit.start()

    outcomes = [onit.send("A job.", context="one").outcome()[1] for _ in range(3)]

    assert outcomes == ["OLD-ANSWER", "Second.", "Third."]
    assert "Second." in model.turns[-1].said


@pytest.mark.parametrize("agent", ["claude"], indirect=True)
def test_half_an_emoji_in_an_answer_is_replaced(onit, model):
    model.script(Say("Cut short \ud83d"))
    onit.start()

    assert onit.send("Say something.").outcome() == ("completed", "Cut short \ufffd")
