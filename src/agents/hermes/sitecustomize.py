"""Python runs this as Hermes starts.

Hermes reads a project's instructions itself, beside its login, and follows any link that a task has
made. So such a file is refused if, once it is open, it turns out to lie outside the project.
"""

import builtins
import io
import os
import sys
from importlib.machinery import PathFinder
from importlib.util import module_from_spec
from pathlib import Path
from typing import IO, Any

PROJECT = os.path.realpath(os.environ.pop("ONIT_PROJECT")) + "/"
INSTRUCTIONS = (".md", ".mdc", ".cursorrules")
open_any = io.open


def real_path_of(opened: IO[Any]) -> str:
    return str(Path(f"/proc/self/fd/{opened.fileno()}").readlink())


def open_within(file: Any, *arguments: Any, **options: Any) -> IO[Any]:
    opened: IO[Any] = open_any(file, *arguments, **options)
    named = "" if isinstance(file, int) else str(Path(os.fsdecode(file)).absolute())
    is_the_projects = named.startswith(PROJECT) and named.endswith(INSTRUCTIONS)
    if is_the_projects and not real_path_of(opened).startswith(PROJECT):
        opened.close()
        raise PermissionError(f"{named} leads out of the project")
    return opened


for module in (builtins, io):
    vars(module)["open"] = open_within

# Hermes and its commands get what the operator has set, but Hermes imports no code of a task's.
for name in ("PYTHONPATH", "BASH_ENV"):
    os.environ.pop(name, None)
    if value := os.environ.pop(f"ONIT_{name}"):
        os.environ[name] = value
folders = [f"{it}/" for it in os.environ.get("PYTHONPATH", "").split(":") if it.startswith("/")]
own = sys.path.index(str(Path(__file__).parent))
sys.path[own : own + 1] = [it for it in folders if not it.startswith(PROJECT)]

if "ONIT_PROBE" in os.environ:
    os.write(1, b"guarded\n")
    os._exit(0)

# This file has taken the place of any other of its name.
if (other := PathFinder.find_spec("sitecustomize")) and other.loader:
    other.loader.exec_module(module_from_spec(other))
