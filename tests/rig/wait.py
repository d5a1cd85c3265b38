"""Waiting for conditions, never for a time."""

import time
from collections.abc import Callable
from typing import TypeVar

# Only a failing test waits this long, so it can allow for a heavily loaded machine.
PATIENCE_SECONDS = 120

T = TypeVar("T")


def wait_for(what: str, probe: Callable[[], T | None], every: float = 0.05) -> T:
    """The first true value that the probe gives."""
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not (value := probe()):
        if time.monotonic() > deadline:
            raise AssertionError(f"gave up waiting for {what}")
        time.sleep(every)
    return value
