"""An onit with a team of two, and the operator's page on it."""

import re
from pathlib import Path

from playwright.sync_api import Locator, Page, expect

from rig.git import create_repository
from rig.inkbox import StandIn
from rig.onit import ADMIN_TOKEN, Onit
from rig.wait import wait_for
from rig.wire import Json, free_address

WORKER = ["sh", Path(__file__).with_name("worker.sh")]
SESSION = "def expires_at(self):\n    now = datetime.now()\n    return now + self.lifetime\n"
CONFIG: dict[str, Json] = {
    "callers": {"Alice": "the-token-of-alice-0000"},
    "budgets": {"Alice": {"dollars_per_day": 2}},
    "progress": {"interval_seconds": 1},
    "worker": {
        "command": WORKER,
        "directory": "project",
        "workspace": "worktree",
        "git": {"patch": True},
        "approvals": "operator",
        "log": True,
        "max_concurrent": 2,
    },
    "agents": {"reviewer": {"command": WORKER}},
}


class Team(Onit):
    """With a stand-in Inkbox, `[worker]` takes its tasks from there."""

    def __init__(self, folder: Path, inkbox: StandIn | None = None) -> None:
        super().__init__(folder)
        self.inkbox = inkbox
        create_repository(folder / "project", {"readme": "old\n", "session.py": SESSION})
        self.configure(
            # The page must find it again after a restart.
            admin={"listen": free_address()},
            authority={"sweep_seconds": 0.2, **(inkbox.authority if inkbox else {})},
            **CONFIG,
        )

    def start_task(self, text: str, *files: Json, agent: str = "worker") -> str:
        """As a caller would. It gives the task's id once onit has it."""
        if self.inkbox and agent == "worker":
            task = str(self.inkbox.control("tasks", text.encode()).json()["data"]["task_id"])
        else:
            task = self.caller("Alice", agent=agent).send(text, *files).id
        wait_for("the task", lambda: self.call_admin(f"tasks/{task}/brief").status == 200)
        return task

    def cancel(self, task: str) -> None:
        self.admin(f"tasks/{task}/cancel", {})

    def titles(self) -> list[str]:
        return [it["title"] for it in self.admin("tasks")["tasks"]]

    def let_workers_go_on(self) -> None:
        (self.folder / "go").touch()


def sign_in(page: Page, token: str = ADMIN_TOKEN) -> None:
    page.get_by_role("textbox", name="Admin token").fill(token)
    page.keyboard.press("Enter")


def open_task(page: Page, task: str) -> None:
    page.evaluate("task => { location.hash = new URLSearchParams({ task }) }", task)
    expect(page.locator("#facts")).to_contain_text(task)
    expect(page.locator("#task")).to_be_visible()


def button(scope: Page | Locator, name: str) -> Locator:
    return scope.get_by_role("button", name=re.compile(f"^{re.escape(name)}$"))


def after_two_polls(page: Page, path: str = "overview") -> None:
    """Whatever the page was going to do about the present state, it has done by then."""
    for _ in range(2):
        page.wait_for_event("requestfinished", lambda it: f"/admin/{path}" in it.url)
