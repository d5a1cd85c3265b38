"""A server under measurement: onit, or the official Python SDK."""

import re
import shlex
import sqlite3
import sys
import time
from collections import Counter
from contextlib import closing
from pathlib import Path
from typing import Self

import rig.onit
from rig.process import Process
from rig.wait import wait_for
from rig.wire import Json, call, free_address

from .wire import CALLERS, MIB, port_of


class Server(Process):
    """A `with` starts it, and ends with SIGKILL."""

    url: str

    def __enter__(self) -> Self:
        self.serve()
        return self

    def __exit__(self, *_: object) -> None:
        self.kill()

    @property
    def port(self) -> int:
        return port_of(self.url)

    def serve(self) -> None:
        """Sets `ready_seconds`: from `exec` to the first answer."""
        self.started_at = time.perf_counter()
        self.spawn()
        wait_for("the first answer", self._answers, every=0.002)
        self.ready_seconds = time.perf_counter() - self.started_at

    def mebibytes(self, field: str = "VmRSS") -> float:
        status = Path(f"/proc/{self.pid}/status").read_text()
        return int(re.findall(rf"{field}:\s+(\d+)", status)[0]) / 1024

    def cpu_seconds(self, *, with_hosts: bool = False) -> float:
        """User and system time of all its threads, and never that of the workers."""
        tasks = Path(f"/proc/{self.pid}/task")
        children = (it.read_text().split() for it in tasks.glob("*/children"))
        hosts = [int(pid) for pids in children for pid in pids] if with_hosts else []
        return sum(_cpu_clock(pid) for pid in [self.pid, *hosts])

    def mebibytes_written(self) -> float:
        """To files on a disk, whether or not they were synced or kept."""
        counts = Path(f"/proc/{self.pid}/io").read_text()
        return int(re.findall(r"^write_bytes: (\d+)", counts, re.MULTILINE)[0]) / MIB

    def wake_ups(self) -> Counter[Path]:
        """For each thread, since one that ends takes its count with it."""
        statuses = Path(f"/proc/{self.pid}/task").glob("*/status")
        pattern = re.compile(r"^voluntary_ctxt_switches:\s+(\d+)", re.MULTILINE)
        return Counter({it: int(pattern.findall(it.read_text())[0]) for it in statuses})

    def _answers(self) -> bool:
        self.assert_running()
        try:
            call(f"{self.url}/health").check()
        except OSError:
            return False
        return True


class Onit(Server, rig.onit.Onit):
    """It has a slot for each caller. Otherwise only the sections given differ from the defaults."""

    def __init__(self, folder: Path, command: str = "cat", **sections: Json) -> None:
        super().__init__(folder)
        tasks, admin = free_address(), free_address()
        self.url, self.admin_url = f"http://{tasks}", f"http://{admin}"
        worker = {"command": shlex.split(command), "max_concurrent": CALLERS}
        self.configure(server={"listen": tasks}, admin={"listen": admin}, worker=worker)
        self.configure(**sections)

    def phases(self) -> dict[str, int]:
        return dict(self.admin("actors?limit=0")["phases"])

    def wait_until_idle(self) -> None:
        wait_for("every task to end", lambda: not self.phases())

    def wait_until_in(self, phase: str, tasks: int = 1) -> None:
        wait_for(f"{tasks} {phase}", lambda: self.phases().get(phase, 0) == tasks, every=0.2)

    def wait_until_quiet(self) -> None:
        """Until it has used under 5% of a core for half a second."""

        def is_quiet() -> bool:
            before = self.cpu_seconds()
            time.sleep(0.5)
            return self.cpu_seconds() - before < 0.025

        wait_for("onit to be quiet", is_quiet)


class Sdk(Server):
    def __init__(self, folder: Path, journal_mode: str = "DELETE") -> None:
        super().__init__(folder, journal_mode)
        self.url, self._database = f"http://{free_address()}", folder / f"{journal_mode}.db"
        self.cwd = Path(__file__).parents[1]
        with closing(sqlite3.connect(self._database)) as db:
            db.execute(f"PRAGMA journal_mode = {journal_mode}")

    def command(self) -> list[str | Path]:
        return [sys.executable, "-B", "-m", "benchmark.sdk_server", str(self.port), self._database]


def _cpu_clock(pid: int) -> float:
    """Exact, unlike the ticks in /proc, and it keeps the time of threads that have ended."""
    # This is the id that clock_getcpuclockid(3) gives, which Python lacks.
    return time.clock_gettime(~pid << 3 | 2)


def percentile(values: list[float], share: float) -> float:
    return sorted(values)[min(len(values) - 1, int(len(values) * share))]
