"""Runs the measures that are named, or else all but the slowest."""

import asyncio
import os
import re
import sys
from pathlib import Path

from . import embedded, webhooks

MEASURES = {
    "idle": embedded.idle,
    "throughput": embedded.throughput,
    "webhook-cpu": webhooks.cpu,
    "receipt": webhooks.receipt,
    "open-tasks": embedded.open_tasks,
    "large-journal": embedded.large_journal,
    "outage": webhooks.outage,
}

names = sys.argv[1:] or [name for name in MEASURES if name != "outage"]
if unknown := set(names) - set(MEASURES):
    sys.exit(f"{', '.join(unknown)}: the measures are {', '.join(MEASURES)}")
processor = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
print(f"{len(os.sched_getaffinity(0))} cores, {''.join(processor[:1])}")
for name in names:
    print(f"\n{name}", flush=True)
    asyncio.run(MEASURES[name]())
