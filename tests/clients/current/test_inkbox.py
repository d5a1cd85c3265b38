"""Inkbox's A2A client, which polls, and sends its credential as X-API-Key."""

import httpx
import pytest
from inkbox.a2a.client import A2AClient, A2AProtocolError
from inkbox.a2a.types import A2AWireTaskState as State

from rig.onit import CALLER_TOKENS
from rig.wait import PATIENCE_SECONDS

CARD_PATH = "/.well-known/agent-card.json"


@pytest.fixture
def inkbox():
    # The client only compares origins with the platform's, and never calls it.
    with A2AClient(api_key="unused", platform_base_url="https://platform.invalid") as client:
        yield client


@pytest.fixture
def target(inkbox, onit):
    return inkbox.fetch_card(onit + CARD_PATH, credential=CALLER_TOKENS["ci"])


def test_a_question_is_answered_and_the_result_is_in_the_history(inkbox, target):
    def stopped(sent):
        return inkbox.wait(target, sent.task.id, timeout=PATIENCE_SECONDS, interval=0.02)

    asked = stopped(inkbox.send(target, text="ask"))
    assert asked.state == State.INPUT_REQUIRED

    task = stopped(inkbox.send(target, text="main", task_id=asked.id))

    assert task.state == State.COMPLETED
    assert task.raw["history"][-1]["parts"] == [{"text": "MAIN"}]


def test_a_task_is_canceled_once_and_listed_so(inkbox, target, gate):
    task = inkbox.send(target, text=gate.order).task

    assert inkbox.cancel(target, task.id).state == State.CANCELED

    assert [it.id for it in inkbox.list_tasks(target, status=State.CANCELED).tasks] == [task.id]
    with pytest.raises(A2AProtocolError, match="-32002"):
        inkbox.cancel(target, task.id)


def test_a_wrong_key_is_refused(inkbox, onit):
    target = inkbox.fetch_card(onit + CARD_PATH, credential="wrong")

    with pytest.raises(httpx.HTTPStatusError, match="401"):
        inkbox.send(target, text="hello")
