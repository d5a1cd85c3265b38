"""A server under measurement: onit, or the official Python SDK."""

import asyncio
import json
import os
import re
import socket
import sqlite3
import subprocess
import sys
import time
from collections.abc import Awaitable, Callable
from contextlib import closing
from pathlib import Path
from typing import Self

from .wire import CALLERS, MIB, get

PATIENCE_SECONDS = 300


class Server:
    def __init__(self, folder: Path, command: list[str], port: int, **variables: str) -> None:
        self.port = port
        self._folder, self._command, self.variables = folder, command, variables

    async def __aenter__(self) -> Self:
        await self.start()
        return self

    async def __aexit__(self, *_: object) -> None:
        self.kill()

    async def start(self) -> None:
        """Sets `ready_seconds`: from `exec` to the first answer."""
        self.started_at = time.perf_counter()
        with (self._folder / "log").open("a") as log:
            environment = os.environ | self.variables
            self._process = subprocess.Popen(self._command, env=environment, stdout=log, stderr=log)
        await until(self._answers, every=0.002)
        self.ready_seconds = time.perf_counter() - self.started_at

    def kill(self) -> None:
        self._process.kill()
        self._process.wait()

    def mebibytes(self, field: str = "VmRSS") -> float:
        status = Path(f"/proc/{self._process.pid}/status").read_text()
        return int(re.findall(rf"{field}:\s+(\d+)", status)[0]) / 1024

    def cpu_seconds(self, *, with_hosts: bool = False) -> float:
        """User and system time of all its threads, and never that of the workers."""
        tasks = Path(f"/proc/{self._process.pid}/task")
        children = (it.read_text().split() for it in tasks.glob("*/children"))
        hosts = [int(pid) for pids in children for pid in pids] if with_hosts else []
        return sum(_cpu_clock(pid) for pid in [self._process.pid, *hosts])

    def mebibytes_written(self) -> float:
        """To files on a disk, whether or not they were synced or kept."""
        counts = Path(f"/proc/{self._process.pid}/io").read_text()
        return int(re.findall(r"^write_bytes: (\d+)", counts, re.MULTILINE)[0]) / MIB

    async def is_quiet(self) -> bool:
        """Whether it used under 5% of a core for half a second."""
        before = self.cpu_seconds()
        await asyncio.sleep(0.5)
        return self.cpu_seconds() - before < 0.025

    def wake_ups(self) -> int:
        statuses = Path(f"/proc/{self._process.pid}/task").glob("*/status")
        text = "".join(it.read_text() for it in statuses)
        return sum(map(int, re.findall(r"^voluntary_ctxt_switches:\s+(\d+)", text, re.MULTILINE)))

    async def _answers(self) -> bool:
        if self._process.poll() is not None:
            raise RuntimeError((self._folder / "log").read_text()[-2000:])
        try:
            await get(self.port, "/health")
        except OSError:
            return False
        return True


class Onit(Server):
    """Settings are named as in `worker__max_concurrent`. Only those given differ from defaults."""

    def __init__(
        self, folder: Path, worker: str = "cat", config: object = None, **settings: object
    ) -> None:
        port, self.admin_port, self.journal = free_port(), free_port(), folder / "journal.db"
        everything = {
            "server__listen": f"127.0.0.1:{port}",
            "admin__listen": f"127.0.0.1:{self.admin_port}",
            "journal__path": self.journal,
            "worker__max_concurrent": CALLERS,
        } | settings
        variables = {f"ONIT_{name.upper()}": str(value) for name, value in everything.items()}
        variables["XDG_DATA_HOME"] = str(folder / "data")
        options = ["--config", str(config)] if config else []
        command = [os.environ["ONIT_BINARY"], "serve", *options, "--", *worker.split()]
        super().__init__(folder, command, port, **variables)

    async def phases(self) -> dict[str, int]:
        phases: dict[str, int] = json.loads(await get(self.admin_port, "/admin/actors?limit=0"))[
            "phases"
        ]
        return phases

    async def is_idle(self) -> bool:
        return not await self.phases()

    async def until_in(self, phase: str, tasks: int = 1) -> None:
        async def are_there() -> bool:
            return (await self.phases()).get(phase, 0) == tasks

        await until(are_there, every=0.2)


def sdk(folder: Path, journal_mode: str = "DELETE") -> Server:
    port, database = free_port(), folder / f"{journal_mode}.db"
    with closing(sqlite3.connect(database)) as db:
        db.execute(f"PRAGMA journal_mode = {journal_mode}")
    command = [sys.executable, "-B", "-m", "benchmark.sdk_server", str(port), str(database)]
    return Server(folder, command, port)


def _cpu_clock(pid: int) -> float:
    """Exact, unlike the ticks in /proc, and it keeps the time of threads that have ended."""
    # This is the id that clock_getcpuclockid(3) gives, which Python lacks.
    return time.clock_gettime(~pid << 3 | 2)


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])


async def until(holds: Callable[[], Awaitable[bool]], every: float = 0.05) -> None:
    async with asyncio.timeout(PATIENCE_SECONDS):
        while not await holds():
            await asyncio.sleep(every)


def percentile(values: list[float], share: float) -> float:
    return sorted(values)[min(len(values) - 1, int(len(values) * share))]
