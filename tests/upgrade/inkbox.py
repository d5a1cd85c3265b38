"""The stand-in Inkbox as the authority."""

from rig.inkbox import StandIn
from rig.onit import Onit
from rig.wire import Json, call

from .authority import Message


class Inkbox:
    def __init__(self, onit: Onit, stand_in: StandIn) -> None:
        self.ids: dict[str, str] = {}
        self._onit, self._stand_in = onit, stand_in

    def send(self, message: Message) -> None:
        self.ids[message.task] = message.task
        ids = {"context_id": message.context, "message_id": message.id}
        content = {"parts": message.parts, "metadata": message.metadata}
        self._act_and_notify(message.task, "messages", ids | content)

    def cancel(self, task: str) -> None:
        self._act_and_notify(task, "cancel", {})

    def obstruct(self) -> None:
        self._stand_in.start_outage("reads", task="verifying")
        self._stand_in.start_outage("replies", task="acknowledging", intent="progress")
        self._stand_in.start_outage("replies", task="replying", intent="complete")

    def clear(self) -> None:
        self._stand_in.end_outages()

    def replies(self, task: str) -> list[str]:
        messages = self._stand_in.task(task)["messages"]
        return [it["parts"][0]["text"] for it in messages if it["role"] == "agent"]

    def attachments(self, task: str) -> list[Json]:
        return list(self._stand_in.task(task)["messages"][-1]["parts"][1:])

    def _act_and_notify(self, task: str, action: str, body: Json) -> None:
        event = self._stand_in.control(f"tasks/{task}/{action}", body).body
        answer = call(f"{self._onit.url}/webhook", event, headers=self._stand_in.signature(event))
        assert answer.status == 200 or (answer.status, task) == (503, "verifying"), answer
