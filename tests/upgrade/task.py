"""One task of plain text, at either authority."""

from uuid import uuid4

from rig.onit import Onit
from rig.wire import Json

from .authority import Authority, Message


class Task:
    """Making it sends it."""

    def __init__(self, onit: Onit, authority: Authority, text: str, context: str = "") -> None:
        self._onit, self._authority, self._name = onit, authority, str(uuid4())
        self._context = context or self._name
        self._send(self._name, text)
        self.id = authority.ids[self._name]

    def follow_up(self, text: str) -> None:
        self._send(str(uuid4()), text)

    def cancel(self) -> None:
        self._authority.cancel(self._name)

    def replies(self) -> list[str]:
        """All that the caller was told, but for receipts."""
        return [text for text in self._authority.replies(self._name) if "received." not in text]

    def replies_once(self, state: str) -> list[str]:
        """The same, once the task rests in that state."""
        self._onit.wait_for_rest(self.id, state)
        return self.replies()

    def attachments(self) -> list[Json]:
        return self._authority.attachments(self._name)

    def report(self) -> Json:
        """What the operator is shown."""
        return self._onit.admin(f"tasks/{self.id}")

    def entries(self, event: str) -> list[Json]:
        return [it for it in self.report()["timeline"] if it["event"] == event]

    def _send(self, message: str, text: str) -> None:
        self._authority.send(Message(message, self._name, self._context, [{"text": text}], {}))
