"""Repositories for workers to work in."""

import subprocess
from pathlib import Path


def git(folder: Path, *arguments: str | Path) -> str:
    author = ["-c", "user.name=Test", "-c", "user.email=test@localhost"]
    # Git would otherwise go on tidying a large repository in the background.
    options = [*author, "-c", "gc.auto=0", "-c", "maintenance.auto=false"]
    return subprocess.check_output(["git", *options, *arguments], cwd=folder, text=True).strip()


def commit(folder: Path, files: dict[str, str], subject: str = "Add") -> None:
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    git(folder, "add", "--all")
    git(folder, "commit", "--allow-empty", "--message", subject)


def create_repository(folder: Path, files: dict[str, str]) -> Path:
    """With one commit, on the branch `main`."""
    folder.mkdir(exist_ok=True)
    git(folder, "init", "--initial-branch=main")
    commit(folder, files, "Start")
    return folder
