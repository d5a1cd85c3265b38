"""Takes pictures of the dashboard when it is empty, busy, waiting and failed, to look at.

ONIT_BINARY=target/debug/onit PYTHONPATH=tests ~/.cache/onit-clients/browser/bin/python \\
    tests/clients/browser/screenshots.py FOLDER
"""

import shutil
import sqlite3
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from playwright.sync_api import Browser, sync_playwright

from rig.wait import wait_for
from scene import SESSION, Team, after_two_polls, sign_in

ANSWER = """The login test failed because the session clock used the **local time zone**.

- `Session.expires_at` is now computed in UTC
- A new test runs at 23:59 in three zones

All 214 tests pass."""
FAILURE = (
    r"printf 'added 412 packages\n\033[31merror\033[0m: lock file is out of date\n' >&2; exit 1"
)
SPEND = """call usage '{"input_tokens": 182000, "output_tokens": 3100, "cost_usd": 0.42}'"""
CALLS = """call tool '{"name": "bash", "line": "npm test", "status": "failed"}'
    call tool '{"name": "edit", "line": "src/search.js"}'"""
EARLIER_DAYS = """WITH RECURSIVE days(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM days LIMIT 13)
    INSERT INTO daily_usage
    SELECT date('now', -n || ' days'), 'Alice', 'worker', n, 9000, 900, 0, (n * 7 % 11) / 6.0
    FROM days"""


def shoot(browser: Browser, onit: Team, name: Path, task: str = "") -> None:
    for window, width, height in [("desktop", 1360, 860), ("phone", 375, 760)]:
        page = browser.new_page(viewport={"width": width, "height": height})
        page.goto(f"{onit.admin_url}/#task={task}")
        sign_in(page)
        after_two_polls(page)
        after_two_polls(page)
        page.screenshot(path=f"{name}-{window}-light.png")
        page.emulate_media(color_scheme="dark")
        page.screenshot(path=f"{name}-{window}-dark.png")
        page.close()


def start(onit: Team, request: str, script: str, agent: str = "worker") -> str:
    """The worker finds its script by the request, so that the page shows only that."""
    (onit.folder / "scripts" / request).write_text(script)
    return onit.start_task(request, agent=agent)


def main(folder: Path, browser: Browser, onit: Team) -> None:
    shoot(browser, onit, folder / "empty")
    (onit.folder / "answer").write_text(ANSWER)
    (onit.folder / "session.py").write_text(SESSION.replace("now()", "now(UTC)"))
    done = start(onit, "Fix the flaky login test", f"{SPEND} >&2; cp ~/session.py .; cat ~/answer")
    failed = start(onit, "Upgrade the build to Node 24", FAILURE)
    busy = start(onit, "Speed up the search endpoint", f"{CALLS}; until_told")
    start(onit, "Review pull request 412", "until_told", "reviewer")
    with sqlite3.connect(onit.folder / "journal.db") as journal:
        journal.execute(EARLIER_DAYS)
    shoot(browser, onit, folder / "busy")
    start(onit, "Write the release notes for 2.4", "ask 'Include the beta features?'", "reviewer")
    start(onit, "Publish version 2.4", "approval 'npm publish --tag latest'")
    start(onit, "Remove the unused feature flags", "true")
    wait_for("the request", lambda: onit.admin("approvals")["approvals"])
    shoot(browser, onit, folder / "waiting")
    shoot(browser, onit, folder / "working", busy)
    shoot(browser, onit, folder / "result", done)
    shoot(browser, onit, folder / "failed", failed)


if __name__ == "__main__":
    with TemporaryDirectory() as home, sync_playwright() as playwright:
        (Path(home) / "scripts").mkdir()
        served = Team(Path(home))
        try:
            served.start()
            chromium = playwright.chromium.launch(executable_path=shutil.which("chromium"))
            main(Path(sys.argv[1]), chromium, served)
        finally:
            served.stop()
