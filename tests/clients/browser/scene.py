"""An onit with a team of two, and the operator's page on it."""

import json
import os
import re
import signal
import socket
import subprocess
from pathlib import Path
from uuid import uuid4

import httpx
from playwright.sync_api import Locator, Page, expect

from rig.wait import PATIENCE_SECONDS, wait_for

ADMIN_TOKEN = "the-admin-token-0000"
CALLER_TOKEN = "the-token-of-alice-0000"
WORKER = json.dumps(["sh", str(Path(__file__).with_name("worker.sh"))])
SESSION = "def expires_at(self):\n    now = datetime.now()\n    return now + self.lifetime\n"
CONFIG = f"""
journal.path = "journal.db"
admin.token = "{ADMIN_TOKEN}"
callers.Alice = "{CALLER_TOKEN}"
budgets.Alice.dollars_per_day = 2
progress.interval_seconds = 1
shutdown.grace_seconds = 0
authority.sweep_seconds = 0.2
[worker]
command = {WORKER}
directory = "project"
workspace = "worktree"
git.patch = true
approvals = "operator"
max_concurrent = 2
[agents.reviewer]
command = {WORKER}
"""


class Onit:
    """With `inkbox`, the variables of a stand-in, `[worker]` takes its tasks from there."""

    def __init__(self, folder: Path, inkbox: dict[str, str] | None = None) -> None:
        self.folder, self.inkbox = folder, inkbox
        self.url, self.admin_url = (f"http://127.0.0.1:{_free_port()}" for _ in range(2))
        (folder / "onit.toml").write_text(CONFIG)
        (folder / "project").mkdir()
        (folder / "project/readme").write_text("old\n")
        (folder / "project/session.py").write_text(SESSION)
        git = "git -c user.name=Test -c user.email=test@localhost"
        script = f"git init -q && git add . && {git} commit -qm Start"
        subprocess.run(script, shell=True, cwd=folder / "project", check=True)
        self.start()

    def start(self) -> None:
        variables = {
            "HOME": str(self.folder),
            "ONIT_SERVER__LISTEN": self.url.removeprefix("http://"),
            "ONIT_ADMIN__LISTEN": self.admin_url.removeprefix("http://"),
        }
        if self.inkbox:
            variables |= self.inkbox | {"ONIT_AUTHORITY__KIND": "inkbox"}
        command = [os.environ["ONIT_BINARY"], "--config", str(self.folder / "onit.toml")]
        self.process = subprocess.Popen(
            command, env=os.environ | variables, stdin=subprocess.DEVNULL
        )
        wait_for("onit to start", self._is_up)

    def stop(self) -> None:
        self.process.send_signal(signal.SIGCONT)
        self.process.terminate()
        self.process.wait(PATIENCE_SECONDS)

    def send(self, text: str, *files: dict[str, str], agent: str = "worker") -> str:
        """Starts a task as a caller would, and gives its id once onit has it."""
        if self.inkbox and agent == "worker":
            made = httpx.post(
                f"{self.inkbox['INKBOX_BASE_URL']}/control/tasks", content=text, verify=False
            )
            task = str(made.json()["data"]["task_id"])
        else:
            message = {
                "messageId": str(uuid4()),
                "role": "ROLE_USER",
                "parts": [{"text": text}, *files],
            }
            body = {"message": message, "configuration": {"returnImmediately": True}}
            url = f"{self.url}/agents/{agent}/a2a/rest/message:send"
            made = httpx.post(url, json=body, headers={"x-api-key": CALLER_TOKEN}, verify=False)
            task = str(made.json()["task"]["id"])
        wait_for("the task", lambda: self.admin(f"tasks/{task}/brief").is_success)
        return task

    def admin(self, path: str) -> httpx.Response:
        return httpx.get(
            f"{self.admin_url}/admin/{path}", headers={"x-api-key": ADMIN_TOKEN}, verify=False
        )

    def cancel(self, task: str) -> None:
        url = f"{self.admin_url}/admin/tasks/{task}/cancel"
        httpx.post(url, headers={"x-api-key": ADMIN_TOKEN}, verify=False).raise_for_status()

    def titles(self) -> list[str]:
        return [it["title"] for it in self.admin("tasks").json()["tasks"]]

    def let_workers_go_on(self) -> None:
        (self.folder / "go").touch()

    def _is_up(self) -> bool:
        assert self.process.poll() is None, "onit did not start"
        try:
            return httpx.get(f"{self.url}/health", verify=False).is_success
        except httpx.TransportError:
            return False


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


def _free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])
