"""A stand-in Inkbox that costs next to nothing, at a chosen distance."""

import asyncio
import hmac
import json
import time
from collections import Counter, defaultdict
from typing import Self
from uuid import uuid4

from .wire import Connection, Json, read_message

SIGNING_KEY = "the-benchmarks-key"
STATES = {"progress": "working", "complete": "completed", "fail": "failed"}


class Inkbox:
    def __init__(self, round_trip: float = 0) -> None:
        self.tasks: dict[str, Json] = {}
        self.completed = 0
        self.is_down = False
        self.calls_each_second: Counter[int] = Counter()
        # From each task's webhook setting out to its receipt being stored.
        self.receipt_seconds: list[float] = []
        self._one_way = round_trip / 2
        self._created_at: dict[str, float] = {}
        self._ended: defaultdict[str, asyncio.Event] = defaultdict(asyncio.Event)

    async def __aenter__(self) -> Self:
        self._server = await asyncio.start_server(self._serve, "127.0.0.1", 0, backlog=1024)
        self.settings = {
            "authority__kind": "inkbox",
            "authority__base_url": f"http://127.0.0.1:{self._server.sockets[0].getsockname()[1]}",
            "authority__identity": "coder",
            "authority__api_key": "key",
            "authority__signing_key": SIGNING_KEY,
        }
        return self

    async def __aexit__(self, *_: object) -> None:
        self._server.close()

    async def create_and_wait(self, onit: Connection) -> None:
        await self._ended[await self.create(onit)].wait()

    async def create(self, onit: Connection) -> str:
        """Makes a task, sends its signed webhook, and gives its id."""
        task_id, now = str(uuid4()), str(int(time.time()))
        self.tasks[task_id] = {
            "id": task_id,
            "context_id": task_id,
            "state": "submitted",
            "caller": {"identity_id": "planner"},
            "messages": [_message("caller", [{"text": task_id}])],
        }
        data = {"task_id": task_id, "context_id": task_id, "message_id": "caller"}
        body = json.dumps({"event_type": "a2a.task.created", "data": data}).encode()
        signature = hmac.digest(SIGNING_KEY.encode(), f"1.{now}.".encode() + body, "sha256").hex()
        headers = f"x-inkbox-request-id: 1\r\nx-inkbox-timestamp: {now}\r\n"
        self._created_at[task_id] = time.perf_counter()
        await self._travel()
        await onit.call(
            "POST /webhook", body, f"{headers}x-inkbox-signature: sha256={signature}\r\n"
        )
        return task_id

    async def _serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        try:
            while True:
                line, body = await read_message(reader)
                await self._travel()
                self.calls_each_second[int(time.monotonic())] += 1
                status, answer = (503, {}) if self.is_down else (200, self._answer(line, body))
                text = json.dumps(answer)
                await self._travel()
                writer.write(
                    f"HTTP/1.1 {status} -\r\ncontent-length: {len(text)}\r\n\r\n{text}".encode()
                )
        except (asyncio.IncompleteReadError, ConnectionError, asyncio.CancelledError):
            writer.close()

    def _answer(self, line: str, body: bytes) -> Json:
        path, _, query = line.split()[1].partition("/a2a/tasks")[2].partition("?")
        if not path:
            listed = (it for it in self.tasks.values() if f"state={it['state']}" in query)
            return {"items": [{"id": it["id"], "context_id": it["id"]} for it in listed]}
        task = self.tasks[path.split("/")[1]]
        if body:
            reply = json.loads(body)
            task["messages"].append(_message("agent", reply["parts"]))
            task["state"] = STATES[reply["intent"]]
            if task["state"] == "completed":
                self.completed += 1
                self._ended[task["id"]].set()
            if created_at := self._created_at.pop(task["id"], None):
                self.receipt_seconds.append(time.perf_counter() - created_at)
        return task

    async def _travel(self) -> None:
        if self._one_way:
            await asyncio.sleep(self._one_way)


def _message(role: str, parts: list[Json]) -> Json:
    return {"message_id": role, "role": role, "parts": parts, "created_at": "2026-01-01T00:00:00Z"}
