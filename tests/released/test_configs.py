"""Today's onit takes every key that the released one took."""

import re
import subprocess
import tomllib
from pathlib import Path

import pytest
from upgrade.authority import Message
from upgrade.embedded import Embedded
from upgrade.inkbox import Inkbox
from upgrade.onit import RELEASED, TODAY, Onit
from upgrade.wire import serving

HERE = Path(__file__).parent
# Tables whose keys are names that the user chooses.
FREE = ("callers", "worker.env")
# The released values that the files have no room for.
OTHER_CHOICES = [
    {"ONIT_WORKER__KIND": "codex", "ONIT_WORKER__PERMISSIONS": "edit"},
    {"ONIT_WORKER__KIND": "hermes", "ONIT_WORKER__PERMISSIONS": "full"},
    {"ONIT_WORKER__KIND": "acp"},
]


@pytest.fixture
def onit(tmp_path):
    with Onit(tmp_path) as onit:
        yield onit


@pytest.fixture
def inkbox(onit):
    inkbox = Inkbox(onit)
    with serving(inkbox.answer) as inkbox.url:
        yield inkbox


@pytest.fixture
def start(onit, inkbox):
    def start(name, **variables):
        text = (HERE / name).read_text()
        onit.config.write_text(text.replace("http://stand-in.invalid", inkbox.url))
        git = ["git", "-c", "user.name=Test", "-c", "user.email=test@example.invalid"]
        project = onit.folder / "project"
        subprocess.run([*git, "init", "--quiet", project], check=True)
        subprocess.run([*git, "commit", "--allow-empty", "-qm", "Begin"], cwd=project, check=True)
        onit.start(TODAY, **variables)

    return start


def complete(onit, authority):
    authority.send(Message("task", "task", "context", [{"text": "input"}], {}))
    onit.wait_for_rest(authority.ids["task"], "completed")
    return authority.replies("task")[-1]


def test_a_command_completes_a_task(onit, start):
    start("command.toml")

    assert complete(onit, Embedded(onit)) == "input launched hello argument project"
    _, card = onit.public("/.well-known/agent-card.json")
    assert (card["name"], card["version"]) == ("Coder", "1.2.3")
    assert card["skills"][0]["examples"] == ["Fix the build"]


@pytest.mark.parametrize("summarizer", ["worker", "none"])
def test_a_command_completes_a_task_of_inkbox(onit, start, inkbox, summarizer):
    start("inkbox.toml", ONIT_SUMMARY__KIND=summarizer)

    assert complete(onit, inkbox) == "input"


@pytest.mark.parametrize("choices", [{}, *OTHER_CHOICES], ids=["claude", "codex", "hermes", "acp"])
def test_an_agent_is_served(onit, start, choices):
    start("agent.toml", **choices)

    assert onit.public("/health")[0] == 200


def test_the_files_have_exactly_the_released_keys(tmp_path):
    used = {}
    for file in HERE.glob("*.toml"):
        collect(tomllib.loads(file.read_text()), "", used)
    del used["peers"]

    assert used == {table: released_keys(table, tmp_path) for table in used}


def collect(table, path, used):
    used.setdefault(path, set()).update(table)
    for key, value in table.items():
        inner = f"{path}.{key}".lstrip(".")
        for item in value if isinstance(value, list) else [value]:
            if isinstance(item, dict) and inner not in FREE:
                collect(item, inner, used)


def released_keys(table, folder):
    """The released onit names a table's keys when it refuses an unknown one."""
    header = {"": "", "card.skills": "[[card.skills]]"}.get(table, f"[{table}]")
    (folder / "unknown.toml").write_text(f"{header}\nunknown = 1\n")
    command = [RELEASED, "--config", folder / "unknown.toml"]
    refusal = subprocess.run(command, env={}, capture_output=True, text=True, timeout=60).stderr
    return set(re.findall(r"`(\w+)`", refusal.partition("expected")[2]))
