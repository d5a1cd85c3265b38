"""A stand-in Inkbox as the authority. It outlives each onit, as the real one does."""

import hmac
import json
import time
from copy import deepcopy
from datetime import UTC, datetime
from threading import Lock
from uuid import uuid4

from .authority import Message
from .onit import Onit
from .wire import Json, call

SIGNING_KEY = "the-signing-key-for-tests"
STATES = {
    "progress": "working",
    "ask_caller": "input_required",
    "complete": "completed",
    "fail": "failed",
}


class Inkbox:
    def __init__(self, onit: Onit) -> None:
        self.settings: Json = {
            "authority.kind": "inkbox",
            "authority.identity": "coder",
            "authority.api_key": "the-api-key-for-tests",
            "authority.signing_key": SIGNING_KEY,
        }
        self.ids: dict[str, str] = {}
        self._onit, self._lock, self._is_obstructed = onit, Lock(), False
        self._tasks: dict[str, Json] = {}

    def send(self, message: Message) -> None:
        new = {
            "id": message.task,
            "context_id": message.context,
            "state": "submitted",
            "caller": {"identity_id": "id-of-planner", "handle": "planner"},
            "messages": [],
            "created_at": datetime.now(UTC).isoformat(),
        }
        with self._lock:
            self.ids[message.task] = message.task
            task = self._tasks.setdefault(message.task, new)
            if all(it["message_id"] != message.id for it in task["messages"]):
                _append(task, message.id, "caller", message.parts, message.metadata)
                if task["state"] == "input_required":
                    task["state"] = "working"
        self._notify("message", task, message_id=message.id)

    def cancel(self, task: str) -> None:
        with self._lock:
            self._tasks[task]["state"] = "canceled"
        self._notify("canceled", self._tasks[task], message_id=task)

    def obstruct(self) -> None:
        self._is_obstructed = True

    def clear(self) -> None:
        self._is_obstructed = False

    def replies(self, task: str) -> list[str]:
        messages = self._tasks[task]["messages"]
        return [it["parts"][0]["text"] for it in messages if it["role"] == "agent"]

    def attachments(self, task: str) -> list[Json]:
        return list(self._tasks[task]["messages"][-1]["parts"][1:])

    def answer(self, url: str, reply: Json, _headers: dict[str, str]) -> tuple[int, Json]:
        _, found, rest = url.partition("/a2a/tasks")
        path, _, query = rest.partition("?")
        with self._lock:
            if found and not path:
                listed = (it for it in self._tasks.values() if f"state={it['state']}" in query)
                fields = ("id", "context_id", "created_at")
                return 200, {"items": [{name: it[name] for name in fields} for it in listed]}
            if not found or not (task := self._tasks.get(path.split("/")[1])):
                return 404, {}
            held = [("verifying", None), ("acknowledging", "progress"), ("replying", "complete")]
            if self._is_obstructed and (task["id"], reply.get("intent")) in held:
                return 503, {}
            if not reply:
                return 200, deepcopy(task)
            if task["state"] not in ("submitted", "working"):
                return 409, {}
            _append(task, str(uuid4()), "agent", reply["parts"], {})
            task["state"] = STATES[reply["intent"]]
            return 200, {}

    def _notify(self, kind: str, task: Json, **data: str) -> None:
        data |= {"task_id": task["id"], "context_id": task["context_id"]}
        event, now = {"event_type": f"a2a.task.{kind}", "data": data}, str(int(time.time()))
        digest = hmac.digest(
            SIGNING_KEY.encode(), f"1.{now}.{json.dumps(event)}".encode(), "sha256"
        )
        headers = {
            "x-inkbox-request-id": "1",
            "x-inkbox-timestamp": now,
            "x-inkbox-signature": f"sha256={digest.hex()}",
        }
        status, answer = call(self._onit.port, "/webhook", event, headers)
        assert status == 200 or (status, task["id"]) == (503, "verifying"), answer


def _append(task: Json, message_id: str, role: str, parts: list[Json], metadata: Json) -> None:
    message = {"message_id": message_id, "role": role, "parts": parts, "metadata": metadata}
    task["messages"].append(message | {"created_at": datetime.now(UTC).isoformat()})
