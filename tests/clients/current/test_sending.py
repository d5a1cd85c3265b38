"""The SDK's client sends tasks, and gets their outcomes."""

import asyncio

import pytest
from a2a.helpers import new_data_part
from a2a.types import GetTaskRequest, Part, Role, SubscribeToTaskRequest

from current.calls import BINDINGS, answer, connect, outline, request, send, state, stream

pytestmark = pytest.mark.anyio


async def test_a_blocking_send_gives_the_answer_as_an_artifact_and_in_the_history(client):
    task = await send(client, "grüß dich", context="mine")

    assert (state(task), answer(task), task.context_id) == ("completed", "GRÜSS DICH", "mine")
    assert [it.role for it in task.history] == [Role.ROLE_USER, Role.ROLE_AGENT, Role.ROLE_AGENT]
    assert task.history[-1].parts[0].text == "GRÜSS DICH"
    assert await client.get_task(GetTaskRequest(id=task.id)) == task


async def test_a_send_may_return_at_once_and_be_followed_by_several(client, streamer, gate):
    task = await send(client, gate.order, return_immediately=True)
    assert state(task) in {"submitted", "working"}
    feeds = [streamer.subscribe(SubscribeToTaskRequest(id=task.id)) for _ in range(2)]
    for feed in feeds:
        assert (await anext(feed)).task.id == task.id

    gate.open()

    for feed in feeds:
        assert outline([it async for it in feed])[-2:] == ["artifact Released.", "completed"]


async def test_a_stream_has_the_task_the_receipt_the_answer_and_the_end(streamer):
    events = await stream(streamer, "hello")

    assert outline(events) == ["task", "working", "artifact HELLO", "completed"]


@pytest.mark.parametrize("onit", [{"ONIT_PROGRESS__INTERVAL_SECONDS": "1"}], indirect=True)
async def test_progress_arrives_while_the_work_goes_on(streamer, gate):
    events = streamer.send_message(request(gate.order))
    _task, _receipt, update = [await anext(events) for _ in range(3)]
    gate.open()

    assert "continuing" in update.status_update.status.message.parts[0].text
    assert outline([it async for it in events])[-1] == "completed"


async def test_silent_work_may_outlast_the_read_timeout(onit, http):
    async def last_event(binding, streaming):
        client = await connect(onit, http, binding, streaming=streaming)
        return (await stream(client, f"sleep {http.timeout.read + 1}"))[-1]

    # All at once, to pay for the wait once.
    blocked = asyncio.gather(*(last_event(it, streaming=False) for it in BINDINGS))
    streamed = asyncio.gather(*(last_event(it, streaming=True) for it in BINDINGS))

    assert [answer(it.task) for it in await blocked] == ["Rested.", "Rested."]
    assert [outline([it]) for it in await streamed] == [["completed"], ["completed"]]


async def test_an_answer_to_a_question_resumes_the_task(client):
    asked = await send(client, "ask")
    assert (state(asked), asked.status.message.parts[0].text) == ("input_required", "Which branch?")

    task = await send(client, "main", task=asked.id)

    assert (task.id, task.context_id, answer(task)) == (asked.id, asked.context_id, "MAIN")


async def test_a_question_ends_a_senders_stream_but_not_a_subscribers(streamer):
    asked = await stream(streamer, "ask")
    assert outline(asked) == ["task", "working", "input_required"]
    feed = streamer.subscribe(SubscribeToTaskRequest(id=asked[0].task.id))
    assert state((await anext(feed)).task) == "input_required"

    answered = await stream(streamer, "main", task=asked[0].task.id)

    assert outline(answered) == ["task", "working", "artifact MAIN", "completed"]
    assert outline([it async for it in feed]) == ["working", "artifact MAIN", "completed"]


async def test_a_failure_gives_its_reason(client):
    task = await send(client, "fail")

    assert (state(task), task.status.message.parts[0].text) == ("failed", "The build is broken.")


async def test_a_repeated_message_gives_the_first_task(client):
    first = await send(client, "hello", id="once")

    assert await send(client, "hello", id="once") == first


async def test_files_and_data_go_both_ways(client):
    content = bytes(range(256)) * 1024
    file = Part(raw=content, filename="a b.bin", media_type="application/octet-stream")
    link = Part(url="https://files.example/a.png", filename="a.png", media_type="image/png")
    data = new_data_part({"count": 3, "tags": ["ä", None]})

    task = await send(client, "return", file, link, data)

    file.raw = content[::-1]
    assert list(task.artifacts[0].parts) == [file, link, data]
