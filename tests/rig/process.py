"""A server that is started, ended and started again."""

import os
import re
import signal
import subprocess
from pathlib import Path
from typing import Self

from .wait import PATIENCE_SECONDS


class Process:
    """At the end of a `with` it is stopped, and its log is printed for a failed test to show."""

    def __init__(self, folder: Path, name: str) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self.folder = self.cwd = folder
        # Nothing of the developer's reaches it, and what it leaves behind goes with the folder.
        self.environment = {
            "PATH": os.environ["PATH"],
            "HOME": str(folder),
            "TMPDIR": str(folder),
            "LANG": "C.UTF-8",
        }
        self._log = folder / f"{name}.log"
        self._log.touch()
        self._earlier_output = 0
        self._child: subprocess.Popen[bytes] | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        print(f"{self._log}:\n{self.log}")
        self.stop()

    def command(self) -> list[str | Path]:
        raise NotImplementedError

    def spawn(self) -> None:
        """Does not wait for it to be ready."""
        self._earlier_output = len(self.log)
        with self._log.open("a") as log:
            self._child = subprocess.Popen(
                self.command(),
                cwd=self.cwd,
                env=self.environment,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )

    def kill(self) -> None:
        self._end(signal.SIGKILL)

    def stop(self) -> None:
        # A process that a test has frozen would not act on SIGTERM.
        self.send_signal(signal.SIGCONT)
        self._end(signal.SIGTERM)

    def send_signal(self, number: signal.Signals) -> None:
        if self._child:
            self._child.send_signal(number)

    @property
    def pid(self) -> int:
        assert self._child
        return self._child.pid

    @property
    def log(self) -> str:
        """All that it has printed, over every start."""
        return self._log.read_text(errors="replace")

    def assert_running(self) -> None:
        assert self._child
        assert self._child.poll() is None, f"it has exited:\n{self.log[self._earlier_output :]}"

    def printed(self, pattern: str) -> list[str]:
        """The matches in what it has printed since its last start. It must still be running."""
        self.assert_running()
        return re.findall(pattern, self.log[self._earlier_output :], re.MULTILINE)

    def _end(self, number: signal.Signals) -> None:
        if self._child:
            self._child.send_signal(number)
            self._child.wait(PATIENCE_SECONDS)
