"""The official Python MCP client as a caller."""

import httpx2
import pytest
from mcp import Client
from mcp.client.streamable_http import streamable_http_client

from rig.onit import CALLER_TOKENS
from rig.wait import PATIENCE_SECONDS

pytestmark = pytest.mark.anyio


@pytest.fixture(params=["auto", "legacy", "2026-07-28"])
async def client(request, onit):
    headers = {"Authorization": f"Bearer {CALLER_TOKENS['ci']}"}
    async with (
        httpx2.AsyncClient(headers=headers, timeout=PATIENCE_SECONDS) as http,
        Client(streamable_http_client(f"{onit}/mcp", http_client=http), mode=request.param) as it,
    ):
        yield it


async def test_a_task_with_a_question_is_completed(client):
    names = [tool.name for tool in (await client.list_tools()).tools]
    asked = (await client.call_tool("send_task", {"text": "ask"})).structured_content
    done = await client.call_tool("reply", {"task_id": asked["task_id"], "text": "main"})

    assert names == ["send_task", "get_task", "reply", "cancel_task", "list_tasks"]
    assert (asked["state"], asked["text"]) == ("input_required", "Which branch?")
    assert done.structured_content["state"] == "completed"
    assert done.structured_content["text"] == done.content[1].text == "MAIN"


async def test_a_refusal_is_a_result_that_a_model_can_read(client):
    result = await client.call_tool("get_task", {"task_id": "none"})

    assert (result.is_error, result.content[0].text) == (True, "there is no such task")
