"""Short ways to say what the tests say to the SDK's client, and to read its answers."""

from collections.abc import Iterable
from typing import Any
from uuid import uuid4

from a2a.client import Client, ClientConfig, create_client
from a2a.types import (
    Message,
    Part,
    Role,
    SendMessageConfiguration,
    SendMessageRequest,
    StreamResponse,
    Task,
    TaskState,
)
from httpx import AsyncClient

BINDINGS = ["JSONRPC", "HTTP+JSON"]


async def connect(url: str, http: AsyncClient, binding: str, *, streaming: bool) -> Client:
    config = ClientConfig(
        httpx_client=http, supported_protocol_bindings=[binding], streaming=streaming
    )
    return await create_client(url, config)


def request(
    text: str,
    *attachments: Part,
    id: str = "",
    task: str = "",
    context: str = "",
    **configuration: Any,
) -> SendMessageRequest:
    message = Message(
        message_id=id or str(uuid4()),
        role=Role.ROLE_USER,
        parts=[Part(text=text), *attachments],
        task_id=task,
        context_id=context,
    )
    return SendMessageRequest(
        message=message, configuration=SendMessageConfiguration(**configuration)
    )


async def stream(client: Client, text: str, *parts: Part, **options: Any) -> list[StreamResponse]:
    return [event async for event in client.send_message(request(text, *parts, **options))]


async def send(client: Client, text: str, *parts: Part, **options: Any) -> Task:
    [only] = await stream(client, text, *parts, **options)
    return only.task


def state(task: Task) -> str:
    return _name(task.status.state)


def answer(task: Task) -> str:
    return str(task.artifacts[-1].parts[0].text)


def outline(events: Iterable[StreamResponse]) -> list[str]:
    """A word or two for each event. A run of the same counts once."""
    lines: list[str] = []
    for line in map(_describe, events):
        if line not in lines[-1:]:
            lines.append(line)
    return lines


def _describe(event: StreamResponse) -> str:
    if event.HasField("task"):
        return "task"
    if event.HasField("artifact_update"):
        return f"artifact {event.artifact_update.artifact.parts[0].text}"
    return _name(event.status_update.status.state)


def _name(state: TaskState) -> str:
    return str(TaskState.Name(state)).removeprefix("TASK_STATE_").lower()
