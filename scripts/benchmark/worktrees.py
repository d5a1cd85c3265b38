"""What a task in a worktree costs, beside plain git doing the least that it takes."""

import subprocess
import time
from collections.abc import Callable
from pathlib import Path
from statistics import median
from uuid import uuid4

from rig.git import create_repository, git

from .embedded import scratch
from .server import Onit
from .wire import Connection

EDIT = "echo $$ >>0/0"
COMMIT = f"{EDIT} && git add --all && git commit --quiet -m Edit && git show >/dev/null"
IDENTITY = "[user]\nname = Test\nemail = test@localhost\n[gc]\nauto = 0\n"


async def one_file(files: int = 20_000, rounds: int = 9, turns: int = 5) -> None:
    """Each round is a conversation, and then the same by hand. The first of each fills a cache."""
    with scratch() as folder:
        project = create_repository(
            folder / "project", {f"{it % 200}/{it}": f"{it}\n" * 100 for it in range(files)}
        )
        git(project, "gc", "--quiet")
        (folder / ".gitconfig").write_text(IDENTITY)
        worker = {"directory": "project", "git": {"patch": True}}
        with Onit(folder, f"sh -c '{EDIT}; echo Done.'", worker=worker) as onit:
            onit_times = []
            git_times = []
            for _ in range(rounds + 1):
                onit_times.append(await _conversation(onit, turns))
                git_times.append(_by_hand(project, folder, turns))
    rows: dict[str, Callable[[list[float]], float]] = {
        "a new conversation": lambda times: times[0],
        "a later turn": lambda times: median(times[1:]),
    }
    for name, pick in rows.items():
        ours, theirs = (median(map(pick, it[1:])) for it in (onit_times, git_times))
        print(f"  {name}: {ours:.3f} s, {ours / theirs:.1f} times git's {theirs:.3f} s")
    print(f"  the very first, which also fills the store: {onit_times[0][0]:.3f} s")


async def _conversation(onit: Onit, turns: int) -> list[float]:
    connection, context, times = Connection(onit.port), str(uuid4()), []
    for _ in range(1 + turns):
        message = {"messageId": str(uuid4()), "contextId": context, "role": "ROLE_USER"}
        started = time.perf_counter()
        sent = await connection.rpc(
            "SendMessage", {"message": message | {"parts": [{"text": "Go."}]}}
        )
        times.append(time.perf_counter() - started)
        assert sent["task"]["artifacts"][0]["parts"][-1]["data"]["files"] == ["0/0"], sent
    connection.close()
    return times


def _by_hand(project: Path, home: Path, turns: int) -> list[float]:
    clone, times = home / str(uuid4()), []
    first = f"git clone --quiet --shared {project} {clone} && cd {clone} && {COMMIT}"
    for script in [first] + turns * [f"cd {clone} && {COMMIT}"]:
        started = time.perf_counter()
        subprocess.run(["/usr/bin/env", f"HOME={home}", "sh", "-c", script], check=True)
        times.append(time.perf_counter() - started)
    return times
