"""The SDK's client of A2A 0.3, whose models check every answer."""

import base64
from uuid import uuid4

import pytest
from a2a.client import A2ACardResolver, ClientConfig, ClientFactory
from a2a.client.errors import A2AClientJSONRPCError
from a2a.types import (
    DataPart,
    FilePart,
    FileWithBytes,
    FileWithUri,
    GetTaskPushNotificationConfigParams,
    Message,
    PushNotificationAuthenticationInfo,
    PushNotificationConfig,
    Task,
    TaskIdParams,
    TaskPushNotificationConfig,
    TaskQueryParams,
    TaskState,
    TextPart,
)

from rig.wait import wait_for

pytestmark = pytest.mark.anyio


@pytest.fixture
async def card(onit, http):
    return await A2ACardResolver(http, onit).get_agent_card()


@pytest.fixture
def connect(card, http):
    return lambda **config: ClientFactory(ClientConfig(httpx_client=http, **config)).create(card)


def message(text, *attachments, task=None):
    parts = [TextPart(text=text), *attachments]
    return Message(message_id=str(uuid4()), role="user", parts=parts, task_id=task)


async def send(client, text, *attachments, task=None):
    """The task as the client has it at the end."""
    return [it async for it, _ in client.send_message(message(text, *attachments, task=task))][-1]


def answer(task):
    return task.artifacts[-1].parts[0].root.text


async def test_the_card_is_one_of_its_own_time(card, onit):
    assert (card.name, card.url, card.preferred_transport) == ("Shouter", f"{onit}/a2a", "JSONRPC")
    assert card.security_schemes["bearer"].root.scheme == "Bearer"
    assert {"bearer": []} in card.security


async def test_a_blocking_send_gives_the_task_that_get_gives(connect):
    client = connect(streaming=False)

    task = await send(client, "hello")

    assert (task.status.state, answer(task)) == (TaskState.completed, "HELLO")
    assert await client.get_task(TaskQueryParams(id=task.id)) == task
    cut = await client.get_task(TaskQueryParams(id=task.id, history_length=1))
    assert cut.history == task.history[-1:]


async def test_only_the_last_status_of_a_stream_is_final(connect):
    events = [it async for it in connect().send_message(message("hello"))]

    first, receipt, artifact, end = [update for _, update in events]
    assert first is None
    assert (receipt.status.state, receipt.final) == (TaskState.working, False)
    assert artifact.artifact.parts[0].root.text == "HELLO"
    assert (end.status.state, end.final) == (TaskState.completed, True)


async def test_a_task_sent_without_blocking_is_resubscribed_to(connect, gate):
    task = await send(connect(streaming=False, polling=True), gate.order)
    feed = connect().resubscribe(TaskIdParams(id=task.id))
    snapshot, _ = await anext(feed)
    assert snapshot.status.state in {TaskState.submitted, TaskState.working}

    gate.open()

    task = [it async for it, _ in feed][-1]
    assert (task.status.state, answer(task)) == (TaskState.completed, "Released.")


async def test_a_task_is_canceled_once(connect, gate):
    client = connect(streaming=False, polling=True)
    task = TaskIdParams(id=(await send(client, gate.order)).id)

    assert (await client.cancel_task(task)).status.state == TaskState.canceled

    with pytest.raises(A2AClientJSONRPCError, match="-32002"):
        await client.cancel_task(task)


@pytest.mark.parametrize("streaming", [False, True])
async def test_an_answer_to_a_question_resumes_the_task(connect, streaming):
    client = connect(streaming=streaming)
    asked = await send(client, "ask")
    assert asked.status.state == TaskState.input_required
    assert asked.status.message.parts[0].root.text == "Which branch?"

    task = await send(client, "main", task=asked.id)

    assert (task.id, answer(task)) == (asked.id, "MAIN")


async def test_files_and_data_go_both_ways(connect):
    def file(content):
        encoded = base64.b64encode(content).decode()
        return FilePart(file=FileWithBytes(bytes=encoded, name="a.bin", mime_type="image/png"))

    link = FilePart(file=FileWithUri(uri="https://files.example/a.png", name="a.png"))
    data = DataPart(data={"count": 3})

    task = await send(connect(), "return", file(b"\x00\xfe\xff"), link, data)

    assert [it.root for it in task.artifacts[0].parts] == [file(b"\xff\xfe\x00"), link, data]


async def test_a_push_config_sent_with_a_message_gets_whole_tasks(connect, receiver):
    authentication = PushNotificationAuthenticationInfo(schemes=["Bearer"], credentials="key")
    config = PushNotificationConfig(url=receiver.url, token="mark", authentication=authentication)

    await send(connect(push_notification_configs=[config]), "hello")

    def completed():
        tasks = (Task.model_validate(it.json()) for it in receiver.requests)
        return [it for it in tasks if it.status.state == TaskState.completed]

    assert answer(wait_for("the last notification", completed)[0]) == "HELLO"
    headers = [it.headers for it in receiver.requests]
    shown = {(it["Authorization"], it["X-A2A-Notification-Token"]) for it in headers}
    assert shown == {("Bearer key", "mark")}


@pytest.mark.parametrize("config_id", ["mine", None])
async def test_a_push_config_is_set_and_got(connect, receiver, config_id):
    client = connect()
    task = await send(client, "ask")
    config = PushNotificationConfig(id=config_id, url=receiver.url)

    kept = await client.set_task_callback(
        TaskPushNotificationConfig(task_id=task.id, push_notification_config=config)
    )

    assert kept.push_notification_config.url == receiver.url
    named = GetTaskPushNotificationConfigParams(id=task.id, push_notification_config_id=config_id)
    assert await client.get_task_callback(named) == kept
