"""The onit under test, as its operator handles it."""

import json
import os
import subprocess
from pathlib import Path

from .caller import Caller, Task
from .process import Process
from .wait import PATIENCE_SECONDS, wait_for
from .wire import Json, Response, call

ADMIN_TOKEN = "admin-token-for-the-tests-0000"
CALLER_TOKENS = {name: f"{name}-token-for-the-tests-0000" for name in ("ci", "nightly")}


class Onit(Process):
    """The folder gets its config file, its journal and its log. It has no callers at first."""

    def __init__(self, folder: Path) -> None:
        super().__init__(folder, "onit")
        self.binary = os.environ["ONIT_BINARY"]
        self.journal, self.config_file = folder / "journal.db", folder / "onit.toml"
        self.config: dict[str, Json] = {
            "server": {"listen": "127.0.0.1:0"},
            "admin": {"listen": "127.0.0.1:0", "token": ADMIN_TOKEN},
            "journal": {"path": self.journal},
            "shutdown": {"grace_seconds": 0},
        }
        self.url = self.admin_url = ""

    def command(self) -> list[str | Path]:
        return [self.binary, "--config", self.config_file]

    def configure(self, **sections: Json) -> None:
        """Adds to the config file, as in `configure(worker={"permissions": "full"})`."""
        for name, keys in sections.items():
            self.config.setdefault(name, {}).update(keys)
        lines = (f"{name} = {_toml(keys)}\n" for name, keys in self.config.items())
        self.config_file.write_text("".join(lines))

    def start(self, **sections: Json) -> None:
        """Configures and serves. After `kill` or `stop`, it goes on with the same journal."""
        self.configure(**sections)
        self.serve()

    def serve(self) -> None:
        """Starts with the config file as it is."""
        self.spawn()
        wait_for("onit to say where it listens", self.is_ready, every=0.01)

    def is_ready(self) -> bool:
        """Once it is, `url` and `admin_url` say where it listens."""
        urls = self.printed(r"^(?:Tasks|Admin):\s+(http://\S+)\s")
        if len(urls) == 2:
            self.url, self.admin_url = urls
        return len(urls) == 2

    def run(self, *arguments: str | Path) -> subprocess.CompletedProcess[str]:
        """Runs a command that ends by itself, such as `onit doctor`."""
        return subprocess.run(
            [self.binary, *arguments],
            cwd=self.cwd,
            env=self.environment,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=PATIENCE_SECONDS,
            check=False,
        )

    def caller(self, name: str = "ci", *, agent: str = "", token: str = "") -> Caller:
        """A caller of the config file, or else the holder of that token."""
        path = f"/agents/{agent}" if agent else ""
        return Caller(lambda: self.url + path, token or self.config["callers"][name])

    def send(self, *parts: str | Json, context: str | None = None) -> Task:
        return self.caller().send(*parts, context=context)

    def call_admin(self, path: str, body: Json | None = None, method: str = "") -> Response:
        return call(f"{self.admin_url}/admin/{path}", body, method=method, token=ADMIN_TOKEN)

    def admin(self, path: str, body: Json | None = None) -> Json:
        """Reads `/admin/PATH`, or posts the body to it."""
        return self.call_admin(path, body).json()

    def events(self, task: str) -> list[str]:
        return [it["event"] for it in self.admin(f"tasks/{task}")["timeline"]]

    def wait_for_approval(self, text: str) -> Json:
        """The request that has this text in it."""

        def listed() -> list[Json]:
            return [it for it in self.admin("approvals")["approvals"] if text in it["request"]]

        return wait_for(f"a request with {text!r}", listed)[0]

    def wait_for_phase(self, task: str, phase: str) -> Json:
        """Gives the task's actor."""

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


def _toml(value: object) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f'"{key}" = {_toml(inner)}' for key, inner in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(_toml, value)) + "]"
    return json.dumps(value, default=str, ensure_ascii=False)
