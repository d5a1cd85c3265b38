"""Fills a stopped onit's journal with what would take hours to send.

Columns are looked up, not listed, so that one benchmark can compare versions of onit.
"""

import os
import sqlite3
from contextlib import closing
from pathlib import Path

# Like onit's own ids, these grow with time. A caller's message ids are random.
ORDERED_ID = "printf('00000000-0000-7000-8000-%012x', n)"
RANDOM_ID = "lower(hex(randomblob(18)))"


def copy_its_task(journal: Path, copies: int) -> None:
    """Fills a journal that holds one finished task with copies, each under ids of its own."""
    with closing(sqlite3.connect(journal)) as db:
        db.executescript("PRAGMA journal_mode = OFF; PRAGMA cache_size = -1000000")
        tables = db.execute("SELECT name FROM sqlite_schema WHERE type = 'table'").fetchall()
        for (table,) in tables:
            columns = _columns(db, table)
            if table in ("tasks", "inbox_tasks"):
                changed = {"key": "n + 1", "id": ORDERED_ID, "context": ORDERED_ID}
            elif "task" in columns:
                task = ORDERED_ID if columns["task"] == "TEXT" else "n + 1"
                changed = {"key": "NULL", "task": task, "message_id": RANDOM_ID}
            else:
                continue
            _copy(db, table, "", copies, changed)
    os.sync()


def repeat_its_update(journal: Path, copies: int) -> None:
    """Lengthens the history of a journal's one task, whose last event is an update."""
    changed = {
        "key": "NULL",
        "position": "position + n",
        # A serial would pass for that of a reply which onit has yet to write.
        "serial": "NULL",
        "message_id": ORDERED_ID,
        "message": f"replace(message, message_id, {ORDERED_ID})",
    }
    with closing(sqlite3.connect(journal)) as db:
        _copy(db, "inbox_events", "ORDER BY key DESC LIMIT 1", copies, changed)
        if "events" in _columns(db, "inbox_tasks"):
            db.executescript(f"UPDATE inbox_tasks SET events = events + {copies}")


def count_events(journal: Path) -> int:
    """Asking onit would add to the CPU time that is being measured."""
    with closing(sqlite3.connect(f"{journal.as_uri()}?mode=ro", uri=True)) as db:
        return int(db.execute("SELECT coalesce(max(key), 0) FROM inbox_events").fetchone()[0])


def _columns(db: sqlite3.Connection, table: str) -> dict[str, str]:
    return {name: kind for _, name, kind, *_ in db.execute(f"PRAGMA table_info({table})")}


def _copy(
    db: sqlite3.Connection, table: str, which: str, copies: int, changed: dict[str, str]
) -> None:
    """`changed` gives SQL for the columns that differ, in which `n` counts the copies from 1."""
    columns = _columns(db, table)
    db.executescript(f"""
        CREATE TEMP TABLE one AS SELECT * FROM {table} {which};
        WITH RECURSIVE copy(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM copy LIMIT {copies})
        INSERT INTO {table} ({", ".join(columns)})
        SELECT {", ".join(changed.get(it, it) for it in columns)} FROM copy CROSS JOIN one;
        DROP TABLE one""")
