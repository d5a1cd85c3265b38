"""What a test does as a caller, whichever authority holds its tasks."""

from dataclasses import dataclass
from typing import Protocol

from rig.wire import Json


@dataclass
class Message:
    id: str
    task: str
    """The test's own name for the task."""
    context: str
    parts: list[Json]
    metadata: Json


class Authority(Protocol):
    ids: dict[str, str]
    """Each task's id, by its name."""

    def send(self, message: Message) -> None:
        """Sending a message again must change nothing."""

    def cancel(self, task: str) -> None: ...

    def obstruct(self) -> None:
        """Holds the tasks named `verifying`, `acknowledging` and `replying` in those phases."""

    def clear(self) -> None:
        """Ends that, while onit is stopped."""

    def replies(self, task: str) -> list[str]:
        """The text of each message that the caller got."""

    def attachments(self, task: str) -> list[Json]:
        """The parts of the worker's artifacts."""
