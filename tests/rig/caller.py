"""An A2A caller."""

from collections.abc import Callable
from dataclasses import dataclass
from uuid import uuid4

from .wait import wait_for
from .wire import Json, call

ACTIVE = ("submitted", "working")


@dataclass(frozen=True)
class Caller:
    # Asked each time, because a restart moves onit to another port.
    url: Callable[[], str]
    token: str

    def send(
        self, *parts: str | Json, context: str | None = None, task: str | None = None
    ) -> "Task":
        """Returns at once. A part is a text, or an A2A part as it is sent."""
        message = {
            "messageId": str(uuid4()),
            "role": "ROLE_USER",
            "parts": [{"text": part} if isinstance(part, str) else part for part in parts],
            "contextId": context,
            "taskId": task,
        }
        sent = self.call("SendMessage", message=message, configuration={"returnImmediately": True})
        return Task(self, sent["task"]["id"], sent["task"]["contextId"])

    def call(self, method: str, **params: object) -> Json:
        request = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
        answer = call(f"{self.url()}/a2a", request, token=self.token).json()
        assert "error" not in answer, answer
        result: Json = answer["result"]
        return result


@dataclass(frozen=True)
class Task:
    caller: Caller
    id: str
    context: str

    def read(self) -> Json:
        return self.caller.call("GetTask", id=self.id)

    def state(self) -> str:
        """As in `input_required`."""
        return str(self.read()["status"]["state"]).removeprefix("TASK_STATE_").lower()

    def messages(self) -> list[str]:
        """What onit has told the caller, oldest first."""
        replies = (it for it in self.read()["history"] if it["role"] == "ROLE_AGENT")
        return ["".join(part.get("text", "") for part in it["parts"]) for it in replies]

    def updates(self) -> list[str]:
        return [text for text in self.messages() if text.endswith("s elapsed)")]

    def outcome(self) -> tuple[str, str]:
        """Waits for the task to stop, and gives its state and last message."""
        wait_for("the task to stop", lambda: self.state() not in ACTIVE)
        return self.state(), self.messages()[-1]

    def follow_up(self, *parts: str | Json) -> None:
        self.caller.send(*parts, context=self.context, task=self.id)

    def cancel(self) -> None:
        self.caller.call("CancelTask", id=self.id)
