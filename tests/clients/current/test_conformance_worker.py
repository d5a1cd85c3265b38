"""With `scripts/conformance.toml`, onit plays the agent that the conformance kit expects."""

from pathlib import Path

import pytest
from a2a.helpers import new_data_part
from a2a.types import Part, Role

from current.calls import answer, outline, send, state, stream
from rig.onit import Onit

pytestmark = [pytest.mark.anyio, pytest.mark.parametrize("binding", ["JSONRPC"])]

CONFIG = Path(__file__).parents[3] / "scripts/conformance.toml"
FILE = {"filename": "output.txt", "media_type": "text/plain"}
FIRST_ARTIFACTS = {
    "tck-unheard-of": Part(text="Hello from TCK"),
    "tck-artifact-text": Part(text="Generated text content"),
    "tck-artifact-data": new_data_part({"key": "value", "count": 42}),
    "tck-artifact-file": Part(raw=b"onit\n", **FILE),
    "tck-artifact-file-url": Part(url="https://example.com/output.txt", **FILE),
    "tck-stream-artifact-chunked": Part(text="chunk-1 "),
}


@pytest.fixture
def onit(tmp_path, http):
    del http.headers["Authorization"]
    with Onit(tmp_path) as onit:
        onit.config_file = CONFIG
        onit.environment["ONIT_SERVER__LISTEN"] = "127.0.0.1:0"
        onit.environment["ONIT_SHUTDOWN__GRACE_SECONDS"] = "0"
        onit.serve()
        yield onit.url


async def test_the_message_id_chooses_the_first_artifact(client):
    for prefix, part in FIRST_ARTIFACTS.items():
        task = await send(client, "hello", id=f"{prefix}-1a2b")
        assert (state(task), task.artifacts[0].parts[0]) == ("completed", part)


async def test_a_task_asks_until_it_is_told_to_complete(client):
    task = await send(client, "one", id="tck-input-required-1a2b")
    # The kit's tests of history repeat an id even within a task.
    again = await send(client, "two", id="tck-input-required-1a2b", task=task.id)
    done = await send(client, "three", id="tck-complete-task-1a2b", task=task.id)

    assert list(map(state, [task, again, done])) == ["input_required"] * 2 + ["completed"]
    said = [it.parts[0].text for it in done.history if it.role == Role.ROLE_USER]
    assert said == ["one", "two", "three"]


async def test_a_message_id_may_be_used_again(client):
    first, second = [await send(client, "hello", id="tck-complete-task-1a2b") for _ in range(2)]

    assert first.id != second.id


async def test_a_stream_has_work_an_artifact_and_the_end(streamer):
    events = await stream(streamer, "hello", id="tck-stream-001-1a2b")

    assert outline(events) == ["task", "working", "artifact Stream hello from TCK", "completed"]


async def test_a_delayed_task_is_seen_at_work_unless_the_send_blocks(client):
    early = await send(client, "hello", id="tck-delayed-complete-1a2b", return_immediately=True)
    late = await send(client, "hello", id="tck-delayed-complete-1a2b")

    assert state(early) in {"submitted", "working"}
    assert answer(late) == "Done."


async def test_a_rejection_is_a_failure(client):
    assert state(await send(client, "hello", id="tck-reject-task-1a2b")) == "failed"
