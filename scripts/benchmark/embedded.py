"""Measures of the embedded inbox."""

import asyncio
import sqlite3
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from uuid import uuid4

from rig.git import create_repository
from rig.wait import wait_for

from .journal import copy_its_task
from .server import Onit, Sdk, Server, percentile
from .wire import Connection, from_every_caller

ROUNDS = 5
TASKS_A_ROUND = 3000
OPEN_TASKS = 10_000


@contextmanager
def scratch() -> Iterator[Path]:
    with TemporaryDirectory(prefix="benchmark-") as folder:
        yield Path(folder)


async def idle() -> None:
    for name, make in (("onit", Onit), ("a2a-sdk", Sdk)):
        starts = []
        for _ in range(ROUNDS):
            with scratch() as folder, make(folder) as server:
                starts.append(server.ready_seconds)
        with scratch() as folder, make(folder) as server:
            # Threads that start-up needed end after ten seconds.
            await asyncio.sleep(11)
            before = server.wake_ups()
            await asyncio.sleep(10)
            wake_ups, memory = (server.wake_ups() - before).total() / 10, server.mebibytes()
        ready = f"ready in {median(starts):.3f} s"
        print(f"  {name}: {ready}, {memory:.1f} MiB, {wake_ups:.1f} wake-ups/s")


async def idle_agents(agents: int = 50) -> None:
    """Each has worktrees in one repository, and the next for its peer."""
    with scratch() as folder:
        create_repository(folder / "project", {})
        keys = {"command": ["cat"], "directory": "project", "workspace": "worktree"}
        team = {f"a{it}": keys | {"peers": [f"a{(it + 1) % agents}"]} for it in range(agents)}
        with Onit(folder, agents=team) as onit:
            await asyncio.sleep(11)
            before = onit.wake_ups()
            await asyncio.sleep(10)
            wake_ups, memory = (onit.wake_ups() - before).total() / 10, onit.mebibytes("VmHWM")
    ready = f"ready in {onit.ready_seconds:.2f} s"
    print(f"  {agents} agents: {ready}, {memory:.1f} MiB at the peak, {wake_ups:.1f} wake-ups/s")


async def throughput() -> None:
    with scratch() as folder:
        onit, plain, tuned = Onit(folder), Sdk(folder), Sdk(folder, journal_mode="WAL")
        with onit, plain, tuned:
            await asyncio.gather(_rate(onit, 200), _rate(plain, 32), _rate(tuned, 32))
            baselines: dict[Server, list[float]] = {plain: [], tuned: []}
            ours, load, own = [], 0.0, onit.cpu_seconds()
            # In turns, so that a noisy neighbour meets them all.
            for _ in range(ROUNDS):
                before = time.process_time()
                ours.append(await _rate(onit, TASKS_A_ROUND))
                load += time.process_time() - before
                for server, rates in baselines.items():
                    rates.append(await _rate(server, 256))
            own = onit.cpu_seconds() - own
    print(f"  onit: {_spread(ours)}")
    for name, rates in zip(["a2a-sdk", "a2a-sdk with WAL"], baselines.values(), strict=True):
        times = median(ours) / median(rates)
        print(f"  {name}: {_spread(rates)}. onit does {times:.1f} times as many")
    each = 1000 / ROUNDS / TASKS_A_ROUND
    print(f"  CPU a task: onit {own * each:.2f} ms, the load generator {load * each:.2f} ms")


async def large_journal(tasks: int = 1_000_000, rounds: int = 20) -> None:
    with scratch() as one, scratch() as other:
        empty, large = Onit(one), Onit(other)
        with large:
            await _rate(large, 1)
            large.wait_until_idle()
        copy_its_task(large.journal, tasks)
        size = large.journal.stat().st_size / 1e9
        with empty, large:
            rates: dict[Server, list[float]] = {empty: [], large: []}
            # Many short rounds in turn: the difference is smaller than a shared machine's moods.
            for server in list(rates) * (rounds + 1):
                rates[server].append(await _rate(server, TASKS_A_ROUND // 3))
    few, many = rates[empty][1:], rates[large][1:]
    print(f"  empty: ready in {empty.ready_seconds:.3f} s, {_spread(few)}")
    print(f"  {size:.1f} GB: ready in {large.ready_seconds:.3f} s, {_spread(many)}")
    share = median(slow / fast for fast, slow in zip(few, many, strict=True))
    print(f"  {share:.0%} of the empty journal's rate, as the median of {len(few)} pairs of rounds")


async def search(tasks: int = 100_000) -> None:
    """For a word that no task has, which is the slowest search."""
    with scratch() as folder:
        with Onit(folder) as onit:
            connection = Connection(onit.port)
            await connection.send_message("Fix the flaky login test. " * 20, wait=True)
            onit.wait_until_idle()
        copy_its_task(onit.journal, tasks)
        with onit:
            times = []
            for _ in range(ROUNDS):
                began = time.perf_counter()
                onit.admin("tasks?q=zebra")
                times.append(time.perf_counter() - began)
    print(f"  {tasks} tasks, with requests of 520 characters: {median(times) * 1000:.0f} ms")


async def open_tasks() -> None:
    def has_all(onit: Onit) -> bool:
        phases = onit.phases()
        return phases.get("running", 0) + phases.get("queued", 0) == OPEN_TASKS

    async def open_one(connection: Connection) -> None:
        await connection.send_message(str(uuid4()), wait=False)

    with scratch() as folder, Onit(folder, "sleep 3600", progress={"interval_seconds": 10}) as onit:
        await from_every_caller(onit.port, OPEN_TASKS, open_one)
        wait_for("every task", lambda: has_all(onit))
        began, cpu = time.time(), onit.cpu_seconds()
        await asyncio.sleep(30)
        cpu = (onit.cpu_seconds() - cpu) / 30
        peak, late = onit.mebibytes("VmHWM"), lateness(onit.journal, began)
        onit.kill()
        onit.serve()
        wait_for("every task", lambda: has_all(onit))
        recovered, peak_after = time.perf_counter() - onit.started_at, onit.mebibytes("VmHWM")
    if len(late) < 0.99 * 3 * OPEN_TASKS:
        raise RuntimeError(f"only {len(late)} updates were delivered")
    print(f"  {peak:.0f} MiB at the peak, and {cpu:.0%} of a core")
    p99 = percentile(late, 0.99)
    print(f"  {len(late)} updates in 30 s, late by {median(late):.0f} ms, p99 {p99:.0f} ms")
    print(
        f"  after SIGKILL, all verified and in line in {recovered:.1f} s, with {peak_after:.0f} MiB"
    )


async def _rate(server: Server, tasks: int) -> float:
    async def one(connection: Connection) -> None:
        text = str(uuid4())
        task = await connection.send_message(text, wait=True)
        if task.get("artifacts", [{}])[0].get("parts") != [{"text": text}]:
            raise RuntimeError(f"a wrong answer: {task}")

    began = time.perf_counter()
    await from_every_caller(server.port, tasks, one)
    return tasks / (time.perf_counter() - began)


def _spread(rates: list[float]) -> str:
    return f"{median(rates):.0f} tasks/s ({min(rates):.0f} to {max(rates):.0f})"


def lateness(journal: Path, since: float) -> list[float]:
    """Milliseconds from each update's tick until onit knew it to be delivered."""
    updates = """
        SELECT (SELECT min(at) FROM timeline WHERE task = wrote.task AND key > wrote.key
                AND note ->> 'event' = 'delivered')
            - (julianday(record ->> 'anchor') - 2440587.5) * 864e5,
            note ->> 'text'
        FROM timeline AS wrote JOIN tasks ON tasks.key = task
        WHERE at >= ? AND note ->> 'kind' = 'update'"""
    with closing(sqlite3.connect(journal)) as db:
        rows = db.execute(updates, [since * 1000]).fetchall()
    due = (int(text.rpartition("(")[2].partition("s")[0]) * 1000 for _, text in rows)
    return [age - tick for (age, _), tick in zip(rows, due, strict=True) if age is not None]
