"""Keeps a task at work for exactly as long as a test needs."""

from pathlib import Path


class Gate:
    def __init__(self, file: Path) -> None:
        self._file = file
        self.order = f"await {file}"

    def open(self) -> None:
        self._file.touch()
