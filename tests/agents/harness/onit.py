"""An onit that serves one of the real agents."""

import json
from pathlib import Path

from rig.caller import Task
from rig.onit import ADMIN_TOKEN, CALLER_TOKENS, Onit
from rig.wait import wait_for
from rig.wire import Json

from .agents import Agent


class OnitWithAgent(Onit):
    def __init__(self, root: Path, project: Path, agent: Agent) -> None:
        super().__init__(root / "state")
        (root / "tmp").mkdir()
        self.project = self.cwd = project
        self.config |= {
            "callers": dict(CALLER_TOKENS),
            "worker": {"kind": agent.kind, "directory": project},
            "progress": {"interval_seconds": 0},
        }
        self.environment |= {
            "HOME": str(agent.home),
            "TMPDIR": str(root / "tmp"),
            "RUST_LOG": "onit=trace,onit_actors=trace",
            **agent.environment(),
        }

    def decide(self, command: str, approval: Json, *reason: str) -> None:
        """`command` is `approve` or `deny`."""
        target = ["--to", self.admin_url, "--token", ADMIN_TOKEN]
        ran = self.run(command, approval["id"], *reason, *target)
        assert ran.returncode == 0, ran.stderr

    def places_holding(self, marker: str, task: Task) -> list[str]:
        """Where a marker shows, in any case: onit puts tools' names in lower case."""
        files = self.folder.glob(f"{self.journal.name}*")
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
