"""The onit under test, as its operator handles it."""

import json
import os
import re
import subprocess
from pathlib import Path
from urllib.request import Request, urlopen

from .agents import Agent
from .caller import Caller, Task
from .steps import Json
from .wait import PATIENCE_SECONDS, wait_for

ADMIN_TOKEN = "admin-token-for-the-tests-0000"
CALLER_TOKENS = {name: f"{name}-token-for-the-tests-0000" for name in ("ci", "nightly")}


class Onit:
    def __init__(self, root: Path, project: Path, agent: Agent) -> None:
        self.binary = os.environ["ONIT_BINARY"]
        self.project = project
        # The config file holds tokens, so it lives beside the journal.
        self.state = root / "state"
        self.journal = self.state / "journal.db"
        self.config_file = self.state / "onit.toml"
        self.config: dict[str, Json] = {
            "server": {"listen": "127.0.0.1:0"},
            "admin": {"listen": "127.0.0.1:0", "token": ADMIN_TOKEN},
            "callers": dict(CALLER_TOKENS),
            "journal": {"path": self.journal},
            "worker": {"kind": agent.kind, "directory": project},
            "progress": {"interval_seconds": 0},
            "shutdown": {"grace_seconds": 0},
        }
        self.environment = {
            "PATH": os.environ["PATH"],
            "HOME": str(agent.home),
            "TMPDIR": str(root / "tmp"),
            "LANG": "C.UTF-8",
            "RUST_LOG": "onit=trace,onit_actors=trace",
            **agent.environment(),
        }
        self.url = self.admin_url = ""
        self._log = root / "onit.log"
        self._process: subprocess.Popen[bytes] | None = None
        self.state.mkdir()
        (root / "tmp").mkdir()
        self._log.touch()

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
        earlier = len(self.log)
        with self._log.open("a") as log:
            self._process = subprocess.Popen(
                [self.binary, "--config", self.config_file],
                cwd=self.project,
                env=self.environment,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )
        self.url = self._announced("Tasks", earlier)
        self.admin_url = self._announced("Admin", earlier)

    def run(self, *arguments: str | Path) -> subprocess.CompletedProcess[str]:
        """Runs a command that ends by itself, such as `onit doctor`."""
        return subprocess.run(
            [self.binary, *arguments],
            cwd=self.project,
            env=self.environment,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=PATIENCE_SECONDS,
            check=False,
        )

    def kill(self) -> None:
        assert self._process
        self._process.kill()
        self._process.wait()

    def stop(self) -> None:
        if self._process:
            self._process.terminate()
            self._process.wait(PATIENCE_SECONDS)

    @property
    def log(self) -> str:
        """All that onit has printed, over every start."""
        return self._log.read_text()

    def caller(self, name: str = "ci") -> Caller:
        return Caller(lambda: self.url, CALLER_TOKENS[name])

    def send(self, *parts: str | Json, context: str | None = None) -> Task:
        return self.caller().send(*parts, context=context)

    def admin(self, path: str) -> Json:
        """Reads `/admin/PATH`."""
        headers = {"authorization": f"Bearer {ADMIN_TOKEN}"}
        request = Request(f"{self.admin_url}/admin/{path}", headers=headers)
        with urlopen(request, timeout=PATIENCE_SECONDS) as response:
            answer: Json = json.load(response)
        return answer

    def wait_for_approval(self, text: str) -> Json:
        """The request that has this text in it."""

        def listed() -> list[Json]:
            return [it for it in self.admin("approvals")["approvals"] if text in it["request"]]

        return wait_for(f"a request with {text!r}", listed)[0]

    def decide(self, command: str, approval: Json, *reason: str) -> None:
        """`command` is `approve` or `deny`."""
        target = ["--to", self.admin_url, "--token", ADMIN_TOKEN]
        ran = self.run(command, approval["id"], *reason, *target)
        assert ran.returncode == 0, ran.stderr

    def places_holding(self, marker: str, task: Task) -> list[str]:
        """Where a marker shows, in any case: onit puts tools' names in lower case."""
        files = self.state.glob(f"{self.journal.name}*")
        places = {
            "caller": json.dumps(task.read()),
            "admin": json.dumps(self.admin(f"tasks/{task.id}")),
            "journal": "".join(it.read_text("latin-1") for it in files if it.is_file()),
            "log": self.log,
        }
        return [name for name, text in places.items() if marker.lower() in text.lower()]

    def wait_until_idle(self) -> None:
        """An agent outlives its outcome, and may take further steps of the script till then."""
        wait_for("the agent to exit", lambda: self.admin("actors")["supervisor"]["running"] == 0)

    def _announced(self, label: str, after: int) -> str:
        def address() -> re.Match[str] | None:
            assert self._process
            assert self._process.poll() is None, f"onit did not start:\n{self.log[after:]}"
            return re.search(rf"^\s*{label}:\s+(http://\S+)\s", self.log[after:], re.MULTILINE)

        return wait_for("onit to say where it listens", address)[1]


def _toml(value: object) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f'"{key}" = {_toml(inner)}' for key, inner in value.items()) + "}"
    return json.dumps(value, default=str, ensure_ascii=False)
