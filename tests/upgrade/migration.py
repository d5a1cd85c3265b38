"""Hands a released onit's journal to today's, and kills that while it migrates."""

import re
import sqlite3
from contextlib import closing
from functools import partial
from pathlib import Path

from rig.onit import Onit
from rig.wait import wait_for

from .releases import TODAY


def upgrade(onit: Onit) -> None:
    """Kills the released binary if it still runs, and starts today's."""
    if onit.config.get("worker", {}).get("kind") == "claude":
        # The stand-in agent keeps its records in the home folder.
        onit.environment["ONIT_WORKER__SANDBOX__ENABLED"] = "false"
    onit.kill()
    released_format = journal_format(onit.journal)
    onit.binary = TODAY
    onit.serve()
    assert journal_format(onit.journal) >= released_format


def journal_format(journal: Path) -> int:
    with closing(sqlite3.connect(f"{journal.as_uri()}?mode=ro", uri=True)) as db:
        return int(db.execute("PRAGMA user_version").fetchone()[0])


def kill_until_it_gets_through(onit: Onit) -> int:
    """Lets each start write more than the last, and counts those killed before they were ready.

    Bytes mark the moments, since times would depend on the machine. The first two changes to the
    main file are moments too: they are checkpoints, which is where a commit leads.
    """
    allowance, checkpoints, kills = 1, 2, 0

    def is_due(modified: int) -> str | None:
        if onit.is_ready():
            return "ready"
        if checkpoints and onit.journal.stat().st_mtime_ns != modified:
            return "checkpoint"
        return "written" if _written(onit.pid) >= allowance else None

    onit.binary = TODAY
    while True:
        modified = onit.journal.stat().st_mtime_ns
        onit.spawn()
        moment = wait_for("a moment", partial(is_due, modified), every=0.001)
        onit.kill()
        print(f"Killed at: {moment}, with {allowance} bytes allowed")
        if moment == "ready":
            return kills
        kills += 1
        if moment == "checkpoint":
            checkpoints -= 1
        else:
            allowance = max(3 * allowance, 64 * 1024)


def _written(pid: int) -> int:
    return int(re.findall(r"wchar: (\d+)", Path(f"/proc/{pid}/io").read_text())[0])
