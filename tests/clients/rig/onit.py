"""The onit under test."""

import os
import re
import subprocess
import tomllib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from .wait import PATIENCE_SECONDS, wait_for

CONFIG = Path(__file__).with_name("onit.toml")
TOKENS: dict[str, str] = tomllib.loads(CONFIG.read_text())["callers"]


@contextmanager
def serving(config: Path, folder: Path, /, **variables: str) -> Iterator[str]:
    """Gives the URL of an onit with free ports, and a journal of its own in the folder."""
    log = folder / "onit.log"
    environment = os.environ | {
        "ONIT_SERVER__LISTEN": "127.0.0.1:0",
        "ONIT_ADMIN__LISTEN": "127.0.0.1:0",
        "ONIT_JOURNAL__PATH": str(folder / "journal.db"),
        "ONIT_SHUTDOWN__GRACE_SECONDS": "0",
        **variables,
    }
    with log.open("w") as output:
        process = subprocess.Popen(
            [os.environ["ONIT_BINARY"], "--config", config],
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
        )

    def address() -> re.Match[str] | None:
        assert process.poll() is None, "onit did not start"
        return re.search(r"^Tasks:\s+(http://\S+)\s", log.read_text(), re.MULTILINE)

    try:
        yield wait_for("onit to say where it listens", address)[1]
    finally:
        process.terminate()
        process.wait(PATIENCE_SECONDS)
        print(log.read_text())
