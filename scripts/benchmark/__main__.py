"""Runs the measures that are named, or else all but the slowest."""

import asyncio
import os
import re
import sys
from collections.abc import Callable, Coroutine
from inspect import signature
from pathlib import Path

from . import costs, embedded, memory, pods, webhooks, worktrees

MEASURES: dict[str, Callable[..., Coroutine[None, None, None]]] = {
    "idle": embedded.idle,
    "idle-agents": embedded.idle_agents,
    "throughput": embedded.throughput,
    "webhook-cpu": webhooks.cpu,
    "receipt": webhooks.receipt,
    "open-tasks": embedded.open_tasks,
    "running-pods": pods.running_pods,
    "large-journal": embedded.large_journal,
    "search": embedded.search,
    "worktrees": worktrees.one_file,
    "small-objects": memory.small_objects,
    "bodies": memory.bodies,
    "subscribers": memory.subscribers,
    "list-tasks": memory.list_tasks,
    "queued-tasks": memory.queued_tasks,
    "bytes-written": costs.bytes_written,
    "update-cpu": costs.update_cpu,
    "follow-up-cpu": costs.follow_up_cpu,
    "outage": webhooks.outage,
}


def parse(argument: str) -> tuple[str, dict[str, int]]:
    """A measure's name and its sizes, from `NAME` or `NAME:SIZE=N,SIZE=N`."""
    name, _, rest = argument.partition(":")
    if name not in MEASURES:
        sys.exit(f"{name}: the measures are {', '.join(MEASURES)}")
    known = signature(MEASURES[name]).parameters
    pairs = [it.partition("=") for it in rest.split(",") if it]
    if not all(size in known and number.isdecimal() for size, _, number in pairs):
        defaults = ",".join(f"{size}={it.default}" for size, it in known.items())
        sys.exit(f"{argument}: its sizes are {defaults or 'fixed'}")
    return name, {size: int(number) for size, _, number in pairs}


arguments = sys.argv[1:] or [name for name in MEASURES if name != "outage"]
chosen = [parse(argument) for argument in arguments]
processor = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
print(f"{len(os.sched_getaffinity(0))} cores, {''.join(processor[:1])}")
for argument, (name, sizes) in zip(arguments, chosen, strict=True):
    print(f"\n{argument}", flush=True)
    asyncio.run(MEASURES[name](**sizes))
