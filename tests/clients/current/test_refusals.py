"""What onit refuses reaches the SDK's caller as the right exception."""

import pytest
from a2a.client import A2ACardResolver, A2AClientError
from a2a.types import CancelTaskRequest, GetTaskRequest, ListTasksRequest, SubscribeToTaskRequest
from a2a.utils.errors import (
    InvalidParamsError,
    TaskNotCancelableError,
    TaskNotFoundError,
    UnsupportedOperationError,
)

from current.calls import send, stream
from rig.onit import CALLER_TOKENS

pytestmark = pytest.mark.anyio


async def test_an_unknown_task(client, streamer):
    with pytest.raises(TaskNotFoundError):
        await client.get_task(GetTaskRequest(id="unknown"))
    with pytest.raises(TaskNotFoundError):
        await client.cancel_task(CancelTaskRequest(id="unknown"))
    with pytest.raises(TaskNotFoundError):
        await stream(streamer, "hello", task="unknown")


async def test_a_task_that_has_ended(client, streamer):
    task = await send(client, "hello")

    with pytest.raises(TaskNotCancelableError):
        await client.cancel_task(CancelTaskRequest(id=task.id))
    with pytest.raises(UnsupportedOperationError):
        await send(client, "more", task=task.id)
    with pytest.raises(UnsupportedOperationError):
        await anext(streamer.subscribe(SubscribeToTaskRequest(id=task.id)))


async def test_parameters_that_make_no_sense(client):
    task = await send(client, "ask")

    with pytest.raises(InvalidParamsError):
        await send(client, "main", task=task.id, context="another")
    with pytest.raises(InvalidParamsError):
        await client.list_tasks(ListTasksRequest(page_token="made-up"))


async def test_a_wrong_token(client, http):
    http.headers["Authorization"] = "Bearer wrong"

    with pytest.raises(A2AClientError, match="401"):
        await send(client, "hello")


async def test_another_callers_task_looks_missing(client, http):
    task = await send(client, "hello")
    http.headers["Authorization"] = f"Bearer {CALLER_TOKENS['nightly']}"

    with pytest.raises(TaskNotFoundError):
        await client.get_task(GetTaskRequest(id=task.id))
    assert (await client.list_tasks(ListTasksRequest())).total_size == 0


async def test_the_card_needs_no_token_and_says_how_to_send_one(onit, http):
    del http.headers["Authorization"]

    card = await A2ACardResolver(http, onit).get_agent_card()

    assert (card.name, card.skills[0].id) == ("Shouter", "shout")
    assert card.security_schemes["bearer"].http_auth_security_scheme.scheme == "Bearer"
    assert "bearer" in card.security_requirements[0].schemes
