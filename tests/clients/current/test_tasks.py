"""The SDK's client gets, lists and cancels tasks."""

import pytest
from a2a.types import CancelTaskRequest, GetTaskRequest, ListTasksRequest, TaskState

from current.calls import answer, outline, request, send, state

pytestmark = pytest.mark.anyio


async def test_history_is_cut_to_the_newest_messages(client):
    task = await send(client, "hello")

    for length, expected in [(0, []), (2, task.history[-2:])]:
        got = await client.get_task(GetTaskRequest(id=task.id, history_length=length))
        assert list(got.history) == expected


async def test_a_list_comes_in_pages_newest_first(client):
    ids = [(await send(client, text)).id for text in "abc"]

    first = await client.list_tasks(ListTasksRequest(page_size=2))
    last = await client.list_tasks(ListTasksRequest(page_size=2, page_token=first.next_page_token))

    assert [it.id for it in [*first.tasks, *last.tasks]] == ids[::-1]
    assert (len(first.tasks), first.total_size, last.next_page_token) == (2, 3, "")


async def test_a_list_is_filtered(client):
    async def listed(**filters):
        return list((await client.list_tasks(ListTasksRequest(**filters))).tasks)

    done = await send(client, "hello", context="one")
    asked = await send(client, "ask", context="two")

    assert await listed(status=TaskState.TASK_STATE_INPUT_REQUIRED) == [asked]
    assert await listed(status_timestamp_after=asked.status.timestamp) == [asked]
    [plain] = await listed(context_id="one")
    assert (plain.id, list(plain.artifacts)) == (done.id, [])
    [full] = await listed(context_id="one", include_artifacts=True, history_length=1)
    assert (answer(full), len(full.history)) == ("HELLO", 1)


async def test_a_cancellation_ends_the_task_and_its_stream(streamer, gate):
    events = streamer.send_message(request(gate.order))
    task = (await anext(events)).task

    canceled = await streamer.cancel_task(CancelTaskRequest(id=task.id))

    assert state(canceled) == "canceled"
    assert outline([it async for it in events])[-1] == "canceled"
