"""The SDK's client manages push configs, and its types read what is delivered."""

import pytest
from a2a.types import (
    AuthenticationInfo,
    DeleteTaskPushNotificationConfigRequest,
    GetTaskPushNotificationConfigRequest,
    ListTaskPushNotificationConfigsRequest,
    StreamResponse,
    TaskPushNotificationConfig,
)
from a2a.utils.errors import TaskNotFoundError
from google.protobuf.json_format import ParseDict

from current.calls import outline, send
from rig.wait import wait_for

pytestmark = pytest.mark.anyio


def delivered(receiver):
    """All of a task's notifications. The parser refuses any field that A2A does not have."""

    def so_far():
        lines = outline(ParseDict(it.json(), StreamResponse()) for it in receiver.requests)
        return "completed" in lines and lines

    return wait_for("the last notification", so_far)


async def test_a_config_sent_with_a_message_gets_every_event(client, receiver):
    config = TaskPushNotificationConfig(
        url=receiver.url,
        token="mark",
        authentication=AuthenticationInfo(scheme="Bearer", credentials="key"),
    )

    await send(client, "hello", return_immediately=True, task_push_notification_config=config)

    assert delivered(receiver) == ["task", "working", "artifact HELLO", "completed"]
    headers = [it.headers for it in receiver.requests]
    shown = {(it["Authorization"], it["X-A2A-Notification-Token"]) for it in headers}
    assert shown == {("Bearer key", "mark")}


async def test_a_config_added_later_gets_the_rest(client, receiver):
    task = await send(client, "ask")
    await client.create_task_push_notification_config(
        TaskPushNotificationConfig(task_id=task.id, url=receiver.url)
    )

    await send(client, "main", task=task.id)

    assert delivered(receiver)[-2:] == ["artifact MAIN", "completed"]


@pytest.mark.parametrize("order", ["ask", "finish"])
async def test_a_config_is_kept_until_it_is_deleted(client, receiver, order):
    task = await send(client, order)
    config = TaskPushNotificationConfig(task_id=task.id, id="mine", url=receiver.url)
    get = GetTaskPushNotificationConfigRequest(task_id=task.id, id="mine")
    every = ListTaskPushNotificationConfigsRequest(task_id=task.id)

    assert await client.create_task_push_notification_config(config) == config
    assert await client.get_task_push_notification_config(get) == config
    assert list((await client.list_task_push_notification_configs(every)).configs) == [config]

    for _ in range(2):
        await client.delete_task_push_notification_config(
            DeleteTaskPushNotificationConfigRequest(task_id=task.id, id="mine")
        )
    with pytest.raises(TaskNotFoundError):
        await client.get_task_push_notification_config(get)
