"""An onit, its authority and its peer, with a record of what the worker was sent and told."""

import json
import sys
from pathlib import Path

from rig.onit import Onit
from rig.wait import wait_for
from rig.wire import Json

from . import content
from .authority import Authority, Message

SMALL = 3
PEER_WORKER = "until [ -e ../onit/reopened ]; do sleep 0.1; done; cat"


class Scene:
    def __init__(self, onit: Onit, authority: Authority, peer: Onit) -> None:
        self.onit, self.authority, self.peer = onit, authority, peer
        self.messages: dict[str, Message] = {}
        self.plans: dict[str, Json] = {}
        for name in ("plans", "turns"):
            (onit.folder / name).mkdir()
        peer.configure(worker={"command": ["sh", "-c", PEER_WORKER]})
        command = [sys.executable, "-I", "-S", Path(__file__).with_name("worker.py")]
        onit.configure(
            # Each kill may spend an attempt.
            worker={"command": command, "max_concurrent": 12, "max_attempts": 100},
            progress={"interval_seconds": 0},
            delegation={"poll_seconds": 0.5},
            push={"allow_private": True, "retry_seconds": 0.5},
        )

    def send(
        self,
        name: str,
        size: int = SMALL,
        *,
        context: str = "",
        intent: str = "complete",
        answer_size: int = SMALL,
        **plan: object,
    ) -> None:
        """A name such as `asking-2` is a follow-up to the task `asking`."""
        task = name.partition("-")[0]
        outcome: Json = {"intent": intent, "text": content.text(f"to {name}", answer_size)}
        if intent == "complete":
            parts = content.parts(f"report of {name}", answer_size)
            outcome["artifacts"] = [{"name": "report", "description": "\x01é", "parts": parts}]
        self.plans[name] = plan if "crashes" in plan else plan | {"outcome": outcome}
        (self.onit.folder / f"plans/{name}.json").write_text(json.dumps(self.plans[name]))
        metadata = content.data(f"metadata of {name}", size // 8)
        self.messages[name] = Message(
            name, task, context or task, content.parts(name, size), metadata
        )
        self.authority.send(self.messages[name])

    def id(self, task: str) -> str:
        return self.authority.ids[task]

    def wait_for_rest(self, task: str, state: str) -> None:
        self.onit.wait_for_rest(self.id(task), state)

    def wait_for_worker(self, message: str) -> None:
        wait_for(f"a turn for {message}", (self.onit.folder / f"waiting.{message}").exists)

    def let_workers_finish(self) -> None:
        (self.onit.folder / "reopened").touch()

    def turns(self, message: str, number: int = 1) -> list[Json]:
        """What each attempt at that turn was given, if it got past its wait."""
        files = sorted((self.onit.folder / "turns").glob(f"{message}.{number}.*"))
        return [json.loads(file.read_text()) for file in files]
