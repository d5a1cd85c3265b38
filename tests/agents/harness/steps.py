"""What a test can make the model do."""

from dataclasses import dataclass, field

from rig.wait import wait_for
from rig.wire import Json


@dataclass(frozen=True)
class Say:
    """Answers with text, which ends the agent's turn."""

    text: str


@dataclass(frozen=True)
class Call:
    """Calls a tool. Codex has tools in a namespace, named `NAMESPACE.TOOL`, and free-form
    tools, whose arguments are one string."""

    name: str
    arguments: Json | str


@dataclass(kw_only=True)
class Barrier:
    """A step that every request meets, until the test releases it."""

    reached: bool = False
    released: bool = False

    def wait_until_reached(self) -> None:
        wait_for(f"a request to reach {self}", lambda: self.reached)

    def release(self) -> None:
        self.released = True


class Hold(Barrier):
    """Keeps requests waiting. Once released, they go on to the next step."""


@dataclass
class Refuse(Barrier):
    """Answers with an HTTP error, however often the agent tries."""

    status: int
    headers: dict[str, str] = field(default_factory=dict)
    error: Json = field(default_factory=dict)


Reply = Say | Call
Step = Reply | Hold | Refuse
