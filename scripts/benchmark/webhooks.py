"""Measures of the webhook path, against the stand-in Inkbox."""

import asyncio
import json
import time
from collections import Counter, defaultdict
from datetime import datetime
from pathlib import Path
from statistics import median

from rig.inkbox import StandIn
from rig.wait import wait_for

from .embedded import scratch
from .server import Onit, percentile
from .wire import CALLERS, Connection, from_every_caller, port_of

ROUND_TRIP = 0.05
# The longest wait between two tries is a minute.
RECOVERY_SECONDS = 70


class Inkbox(StandIn):
    """At a chosen distance from onit, and with callers that send it tasks."""

    def __init__(self, folder: Path, round_trip: float = 0) -> None:
        super().__init__(folder)
        self.control("round-trip", round(round_trip * 1000))
        self._one_way = round_trip / 2
        # When each task's webhook set out.
        self._sent_at: dict[str, float] = {}

    def __exit__(self, *_: object) -> None:
        self.kill()

    async def send_tasks(self, onit: Onit, count: int, *, wait: bool = False) -> None:
        """With `wait`, each caller sends its next task only when its last has ended."""
        controls = defaultdict[Connection, Connection](lambda: Connection(port_of(self.url)))

        async def send(to_onit: Connection) -> None:
            event = await controls[to_onit].call("POST /control/tasks", b"Go on.")
            task = json.loads(event)["data"]["task_id"]
            headers = "".join(f"{name}: {it}\r\n" for name, it in self.signature(event).items())
            self._sent_at[task] = time.time()
            await asyncio.sleep(self._one_way)
            await to_onit.call("POST /webhook", event, headers)
            if wait:
                await controls[to_onit].call(f"GET /control/tasks/{task}/stopped")

        await from_every_caller(onit.port, count, send)
        for connection in controls.values():
            connection.close()

    def wait_until_all_are(self, state: str) -> None:
        wait_for(f"every task to be {state}", lambda: [*self.control("states").json()] == [state])

    def receipt_seconds(self) -> list[float]:
        """From each task's webhook setting out to its receipt being stored, oldest task first."""
        stored = {task["id"]: task["messages"][1]["created_at"] for task in self.tasks()}
        return [
            datetime.fromisoformat(stored[task]).timestamp() - sent_at
            for task, sent_at in self._sent_at.items()
        ]


async def cpu() -> None:
    with (
        scratch() as folder,
        Inkbox(folder) as inkbox,
        Onit(folder, authority=inkbox.authority) as onit,
    ):
        for count in (100, 500, 5000, 5000):
            own, with_hosts = onit.cpu_seconds(), onit.cpu_seconds(with_hosts=True)
            await inkbox.send_tasks(onit, count)
            inkbox.wait_until_all_are("completed")
            own = (onit.cpu_seconds() - own) * 1000 / count
            with_hosts = (onit.cpu_seconds(with_hosts=True) - with_hosts) * 1000 / count
            print(f"  {count} more tasks: {own:.2f} ms each, {with_hosts:.2f} with the hosts")


async def receipt() -> None:
    with scratch() as folder, Inkbox(folder, ROUND_TRIP) as inkbox:
        with Onit(folder, authority=inkbox.authority) as onit:
            await inkbox.send_tasks(onit, 2000, wait=True)
        times = [seconds * 1000 for seconds in inkbox.receipt_seconds()]
    # The first rounds start every host and connection at once.
    for name, some in (("from a cold start", times), ("after two rounds", times[2 * CALLERS :])):
        print(f"  {name}: median {median(some):.0f} ms, p99 {percentile(some, 0.99):.0f} ms")
    print(f"  of which two round trips are {2 * ROUND_TRIP * 1000:.0f} ms")


async def outage(tasks: int = 1000, seconds: int = 600) -> None:
    """Inkbox goes down while tasks are open, and comes back."""
    with scratch() as folder, Inkbox(folder) as inkbox:
        with Onit(folder, "sleep 3600", authority=inkbox.authority) as onit:
            await inkbox.send_tasks(onit, tasks)
            inkbox.wait_until_all_are("working")
            inkbox.start_outage()
            began = int(time.time()) + 1
            await asyncio.sleep(seconds)
            inkbox.end_outages()
            ended = int(time.time())
            await asyncio.sleep(RECOVERY_SECONDS)
        calls = Counter({int(at): count for at, count in inkbox.control("calls").json().items()})
        updated = sum(len(task["messages"]) > 2 for task in inkbox.tasks())
    during = sum(calls[it] for it in range(began, ended))
    after = max(calls[ended + it] for it in range(RECOVERY_SECONDS))
    print(f"  {during} calls during it, and at most {after} a second after it")
    print(f"  {updated} of {tasks} tasks had their update {RECOVERY_SECONDS} s later")
