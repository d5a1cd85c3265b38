"""Measures of the webhook path, against a stand-in Inkbox."""

import asyncio
import time
from statistics import median

from .embedded import scratch
from .inkbox import Inkbox
from .server import Onit, percentile, until
from .wire import CALLERS, from_every_caller

ROUND_TRIP = 0.05
OUTAGE_SECONDS = 600


async def cpu() -> None:
    with scratch() as folder:
        async with Inkbox() as inkbox, Onit(folder, "cat", **inkbox.settings) as onit:
            for count in (100, 500, 5000, 5000):
                own, with_hosts = onit.cpu_seconds(), onit.cpu_seconds(with_hosts=True)
                await from_every_caller(onit.port, count, inkbox.create)
                await _until_all_are_completed(inkbox)
                own = (onit.cpu_seconds() - own) * 1000 / count
                with_hosts = (onit.cpu_seconds(with_hosts=True) - with_hosts) * 1000 / count
                print(f"  {count} more tasks: {own:.2f} ms each, {with_hosts:.2f} with the hosts")


async def receipt() -> None:
    with scratch() as folder:
        async with Inkbox(ROUND_TRIP) as inkbox, Onit(folder, "cat", **inkbox.settings) as onit:
            await from_every_caller(onit.port, 2000, inkbox.create_and_wait)
    # The first rounds start every host and connection at once.
    times = [seconds * 1000 for seconds in inkbox.receipt_seconds]
    for name, some in (("from a cold start", times), ("after two rounds", times[2 * CALLERS :])):
        print(f"  {name}: median {median(some):.0f} ms, p99 {percentile(some, 0.99):.0f} ms")
    print(f"  of which two round trips are {2 * ROUND_TRIP * 1000:.0f} ms")


async def outage() -> None:
    """Inkbox goes down while a thousand tasks are open, and comes back after ten minutes."""
    with scratch() as folder:
        async with Inkbox() as inkbox, Onit(folder, "sleep 3600", **inkbox.settings) as onit:
            await from_every_caller(onit.port, 1000, inkbox.create)
            await until(lambda: _has_receipts(inkbox))
            inkbox.is_down, began = True, int(time.monotonic()) + 1
            await asyncio.sleep(OUTAGE_SECONDS)
            inkbox.is_down, ended = False, int(time.monotonic())
            await asyncio.sleep(70)
    calls = inkbox.calls_each_second
    during, after = (
        [calls[it] for it in range(began, ended)],
        [calls[ended + it] for it in range(70)],
    )
    updated = sum(len(task["messages"]) > 2 for task in inkbox.tasks.values())
    print(f"  {sum(during)} calls during it, and at most {max(after)} a second after it")
    print(f"  {updated} of {len(inkbox.tasks)} tasks had their update 70 s later")


async def _has_receipts(inkbox: Inkbox) -> bool:
    return len(inkbox.receipt_seconds) == len(inkbox.tasks)


async def _until_all_are_completed(inkbox: Inkbox) -> None:
    async def are_completed() -> bool:
        return inkbox.completed == len(inkbox.tasks)

    await until(are_completed)
