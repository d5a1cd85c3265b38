"""The runs of the end-to-end tests' worker and agent, whose scripts say which words they know."""

import json
import os
import re
import select
import signal
from contextlib import suppress
from pathlib import Path

from rig.wait import wait_for
from rig.wire import Json, Response, call

SUPPORT = Path(__file__).parents[1] / "e2e/support"
WORKER, AGENT = SUPPORT / "worker.sh", SUPPORT / "agent.sh"


class Turn:
    """One run, which has reached `pause`."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.wait_for_file("paused")
        pid = int((folder / "pids").read_text())
        parent = re.findall(r"PPid:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())[0]
        # Unlike an id, a descriptor cannot come to mean another process.
        self._worker, self._host = os.pidfd_open(pid), os.pidfd_open(int(parent))

    def wait_for_file(self, name: str) -> None:
        wait_for(f"{self.folder.name} to have the file {name}", (self.folder / name).exists)

    def resume(self) -> None:
        (self.folder / "paused").unlink()

    def call(self, route: str, body: Json | None = None) -> Response:
        """A turn route, as the worker could call it."""
        variables = dict(re.findall(r"^(\w+)=(.*)", (self.folder / "env").read_text(), re.M))
        url = f"{variables['ONIT_TURN_URL']}/{route}"
        return call(url, body, token=variables["ONIT_TURN_TOKEN"])

    def finish(self, intent: str, text: str, **more: object) -> None:
        """Names the outcome, and lets the worker go on."""
        self.call("outcome", {"intent": intent, "text": text, **more}).check()
        self.resume()

    def input(self) -> str:
        return (self.folder / "input").read_text()

    def results(self) -> list[Json]:
        """What peers have said to wake it."""
        return [json.loads(line) for line in self.input().splitlines()]

    def is_running(self) -> bool:
        return not _has_exited(self._worker)

    def wait_until_gone(self) -> None:
        wait_for("the worker to exit", lambda: _has_exited(self._worker))

    def wait_until_its_host_is_gone(self) -> None:
        wait_for("the host to exit", lambda: _has_exited(self._host))

    def close(self) -> None:
        """After a failed test, its host would otherwise keep its result for a day."""
        with suppress(ProcessLookupError):
            signal.pidfd_send_signal(self._host, signal.SIGTERM)
        os.close(self._worker)
        os.close(self._host)


class Turns:
    """The runs that are recorded in one folder, across restarts."""

    def __init__(self, folder: Path) -> None:
        self.command = ["sh", WORKER, folder]
        self._folder = folder
        self._seen: list[Turn] = []

    def paused(self, task: str, number: int = 1) -> Turn:
        """Waits for that run of the task. An agent's runs are those of the task `agent`."""
        self._seen.append(Turn(self._folder / f"run.{task}.{number}"))
        return self._seen[-1]

    def count(self, task: str) -> int:
        return len(list(self._folder.glob(f"run.{task}.*")))

    def close(self) -> None:
        for turn in self._seen:
            turn.close()


def _has_exited(process: int) -> bool:
    return bool(select.select([process], [], [], 0)[0])
