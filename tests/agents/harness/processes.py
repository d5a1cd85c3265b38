"""The processes of the test run, which has a PID namespace to itself."""

from contextlib import suppress
from pathlib import Path


def command_lines() -> dict[int, list[str]]:
    """The arguments of every live process, by its id."""
    found = {}
    for file in Path("/proc").glob("[0-9]*/cmdline"):
        with suppress(OSError):  # It has just exited.
            if line := file.read_text(errors="replace"):
                found[int(file.parent.name)] = line.removesuffix("\0").split("\0")
    return found


def is_running(*arguments: str) -> bool:
    return list(arguments) in command_lines().values()
