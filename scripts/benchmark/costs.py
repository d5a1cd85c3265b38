"""Measures of what one step costs, which should not grow with what its task holds."""

import shlex
import time
from contextlib import closing
from functools import partial
from pathlib import Path

from rig.receiver import Receiver
from rig.wait import wait_for
from rig.wire import Json

from .embedded import scratch
from .journal import count_events, repeat_its_update
from .large import FILE_KIB, complete_task, file_part, message, start_task
from .server import Onit
from .wire import Connection

PUSH_CONFIGS = 16
ASKING_WORKER = shlex.quote(str(Path(__file__).with_name("ask.sh")))


async def bytes_written(files: int = 8, kib: int = FILE_KIB) -> None:
    with scratch() as folder, Onit(folder, "echo ok") as onit:
        totals = [onit.mebibytes_written()]
        for _ in range(files):
            await complete_task(onit.port, file_part(kib))
            onit.wait_until_idle()
            onit.wait_until_quiet()
            totals.append(onit.mebibytes_written())
    first, mean = totals[1] - totals[0], (totals[-1] - totals[0]) / files
    if first < kib / 1024:
        raise RuntimeError("this file system does not count what is written to it")
    print(f"  one file of {kib / 1024:.3g} MiB on a fresh journal: {first:.1f} MiB")
    print(f"  the mean of {files}, with their checkpoints: {mean:.1f} MiB")


async def update_cpu(updates: int = 10, history: int = 10_000, kib: int = FILE_KIB) -> None:
    small = await _update_costs({"text": "go"}, 0, updates)
    print(f"  a small task: {small[0]:.2f} ms, and {small[1]:.2f} with {PUSH_CONFIGS} push configs")
    for name, part, earlier in (
        (f"with a file of {kib / 1024:.3g} MiB", file_part(kib), 0),
        (f"after {history} updates", {"text": "go"}, history),
    ):
        alone, pushed = await _update_costs(part, earlier, updates)
        times = f"{alone / small[0]:.1f} and {pushed / small[1]:.1f} times as much"
        print(f"  {name}: {alone:.2f} ms, and {pushed:.2f} with them. That is {times}")


async def follow_up_cpu(follow_ups: int = 1000, sample: int = 50) -> None:
    # Each follow-up is in the history with its receipt, and an answer brings the next question.
    for name, worker, events in (
        ("answers to questions", ASKING_WORKER, 3),
        ("follow-ups to a running turn", "sleep 3600", 2),
    ):
        with scratch() as folder, Onit(folder, worker, progress={"interval_seconds": 0}) as onit:
            # A cold start would make the first ones look dear.
            await _follow_up_costs(onit, sample, events)
            costs = await _follow_up_costs(onit, follow_ups, events)
        first, last = sum(costs[:sample]) / sample, sum(costs[-sample:]) / sample
        print(
            f"  {name}: {first:.2f} ms each for the first {sample}, and {last:.2f} for the last"
            f" {sample} of {follow_ups}. That is {last / first:.1f} times as much"
        )


async def _update_costs(part: Json, history: int, updates: int) -> tuple[float, float]:
    """Milliseconds of CPU an update: with no push config, and with all that a task may have."""
    with scratch() as folder:
        onit = Onit(
            folder, "sleep 3600", progress={"interval_seconds": 1}, push={"allow_private": True}
        )
        with Receiver() as receiver, onit:
            task = await start_task(onit.port, part)
            # The message, its receipt and an update.
            _wait_for_events(onit.journal, 3)
            if history:
                onit.kill()
                repeat_its_update(onit.journal, history)
                onit.serve()
            onit.wait_until_in("running")
            alone = _cost_of_an_update(onit, updates, receiver, 0)
            with closing(Connection(onit.port)) as connection:
                for number in range(PUSH_CONFIGS):
                    config = {"taskId": task, "id": f"p{number}", "url": f"{receiver.url}/{number}"}
                    await connection.rpc("CreateTaskPushNotificationConfig", config)
            return alone, _cost_of_an_update(onit, updates, receiver, PUSH_CONFIGS)


def _cost_of_an_update(onit: Onit, updates: int, receiver: Receiver, configs: int) -> float:
    def is_pushed() -> bool:
        """Whether every config is past the task as it stood, and at the same update."""
        latest = list({it.path: it.body[:4096] for it in receiver.requests}.values())
        are_alike = all(it == latest[0] and b"statusUpdate" in it for it in latest)
        return len(latest) == configs and are_alike

    def read_after(events: int) -> tuple[float, int, int]:
        """Halfway to the next update, so that only whole ones are counted."""
        _wait_for_events(onit.journal, events, every=0.05)
        time.sleep(0.5)
        wait_for("the notifications", is_pushed)
        return onit.cpu_seconds(), count_events(onit.journal), len(receiver.requests)

    wait_for("the notifications", is_pushed)
    before = read_after(count_events(onit.journal) + 1)
    after = read_after(before[1] + updates)
    seconds, events, posts = (late - early for early, late in zip(before, after, strict=True))
    if posts < configs * (events - 1):
        raise RuntimeError(f"only {posts} notifications came of {events} updates")
    return seconds * 1000 / events


async def _follow_up_costs(onit: Onit, follow_ups: int, events_each: int) -> list[float]:
    """Milliseconds of CPU for each follow-up to one new task."""
    costs = []
    fields: dict[str, str] = {}
    with closing(Connection(onit.port)) as connection:
        events, before = count_events(onit.journal), onit.cpu_seconds()
        for _ in range(1 + follow_ups):
            params = message({"text": "Go on."}, wait=False, **fields)
            task = (await connection.rpc("SendMessage", params))["task"]
            _wait_for_events(onit.journal, events := events + events_each)
            if not fields:
                wait_for("the first turn", partial(_has_begun, onit, task["id"]))
            fields, now = {"taskId": task["id"]}, onit.cpu_seconds()
            costs.append((now - before) * 1000)
            before = now
    return costs[1:]


def _has_begun(onit: Onit, task: str) -> bool:
    """A follow-up that came before the first turn would become part of it."""
    actor = onit.admin(f"tasks/{task}/brief")["actor"]
    return actor is None or actor["phase"] == "running"


def _wait_for_events(journal: Path, count: int, every: float = 0.002) -> None:
    wait_for(f"{count} events", lambda: count_events(journal) >= count, every)
