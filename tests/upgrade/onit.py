"""One installation of onit, which either binary may serve."""

import json
import os
import re
import subprocess
from pathlib import Path
from typing import Self

from .wire import Json, call, wait_for

RELEASED, TODAY = os.environ["RELEASED_BINARY"], os.environ["ONIT_BINARY"]
CALLER_TOKEN, ADMIN_TOKEN = "the-callers-token-for-tests", "the-operators-token-for-tests"


class Onit:
    def __init__(self, folder: Path) -> None:
        folder.mkdir(exist_ok=True)
        self.folder, self.journal = folder, folder / "journal.db"
        self.config, self.log = folder / "onit.toml", folder / "onit.log"
        self._process: subprocess.Popen[bytes] | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.kill()

    def configure(self, settings: Json) -> None:
        """Keys are dotted, as in `worker.command`."""
        defaults = {
            "server.listen": "127.0.0.1:0",
            "admin.listen": "127.0.0.1:0",
            "admin.token": ADMIN_TOKEN,
            "journal.path": self.journal.name,
        }
        lines = (f"{key} = {json.dumps(value)}\n" for key, value in (defaults | settings).items())
        self.config.write_text("".join(lines))

    def start(self, binary: str, **variables: str) -> None:
        self.spawn(binary, **variables)
        wait_for("onit to say where it listens", self.is_ready, every=0.01)

    def spawn(self, binary: str, **variables: str) -> int:
        """Gives the process id, and does not wait."""
        # What a killed onit leaves in its home or temporary folder goes with the test's.
        own = {"PATH": os.environ["PATH"], "HOME": str(self.folder), "TMPDIR": str(self.folder)}
        with self.log.open("w") as log:
            self._process = subprocess.Popen(
                [binary, "--config", self.config],
                env=own | variables,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )
        return self._process.pid

    def is_ready(self) -> bool:
        assert self._process
        has_exited, log = self._process.poll() is not None, self.log.read_text(errors="replace")
        assert not has_exited, f"onit exited: {log}"
        ports = re.findall(r"^(?:Tasks|Admin):\s+http://\S+:(\d+)\s", log, re.MULTILINE)
        if len(ports) == 2:
            self.port, self.admin_port = map(int, ports)
        return len(ports) == 2

    def kill(self) -> None:
        if self._process:
            self._process.kill()
            self._process.wait()
            self._process = None
            print(self.log.read_text(errors="replace")[-4000:])

    def public(self, path: str, body: Json | None = None) -> tuple[int, Json]:
        return call(self.port, path, body, {"authorization": f"Bearer {CALLER_TOKEN}"})

    def rpc(self, method: str, **params: object) -> Json:
        request = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
        _, answer = self.public("/a2a", request)
        assert "result" in answer, f"{method}: {answer}"
        result: Json = answer["result"]
        return result

    def admin(self, path: str, body: Json | None = None) -> Json:
        headers = {"authorization": f"Bearer {ADMIN_TOKEN}"}
        status, answer = call(self.admin_port, f"/admin/{path}", body, headers)
        assert status == 200, f"{path}: {status} {answer}"
        return answer

    def wait_for_phase(self, task: str, phase: str) -> Json:
        def actor() -> Json | None:
            live: Json = self.admin(f"tasks/{task}/brief")["actor"] or {}
            return live if live.get("phase") == phase else None

        return wait_for(f"{task} to be {phase}", actor)

    def wait_for_rest(self, task: str, state: str) -> None:
        """Until the task is in that state and has no actor, so that nothing more is written."""

        def rests() -> bool:
            brief = self.admin(f"tasks/{task}/brief")
            return brief["state"] == state and not brief["actor"]

        wait_for(f"{task} to be {state}", rests)
