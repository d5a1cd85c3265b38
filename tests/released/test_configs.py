"""Today's onit takes every key that a released one took."""

import re
import shutil
import subprocess
import tomllib
from pathlib import Path

import pytest

from rig.git import create_repository, git
from rig.inkbox import StandIn
from rig.onit import CALLER_TOKENS, Onit
from rig.wait import PATIENCE_SECONDS, wait_for
from rig.wire import HttpError, call
from upgrade.authority import Message
from upgrade.embedded import Embedded
from upgrade.inkbox import Inkbox
from upgrade.releases import RELEASES, TODAY

HERE = Path(__file__).parent
POD_TEMPLATE = HERE.parents[1] / "scripts/kubernetes/pod.yaml"
# Tables whose keys are names that the user chooses.
FREE = ("agents", "budgets", "callers", "peers", "worker.env", "agents.NAME.env")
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
def stand_in(tmp_path):
    with StandIn(tmp_path) as stand_in:
        yield stand_in


@pytest.fixture(params=["today", "released"])
def install(request, onit, stand_in):
    """The file's own release gets it too, which shows that the file was ever valid."""

    def install(name):
        onit.binary = TODAY if request.param == "today" else RELEASES[Path(name).parent.name]
        text = (HERE / name).read_text()
        onit.config_file.write_text(text.replace("http://stand-in.invalid", stand_in.url))
        project = create_repository(onit.folder / "project", {".gitignore": ".env\n"})
        (project / ".env").write_text("copied\n")
        git(onit.folder, "clone", "--bare", project, "origin")
        git(project, "remote", "add", "origin", onit.folder / "origin")

    return install


@pytest.fixture
def start(onit, install):
    def start(name, **variables):
        install(name)
        onit.environment |= variables
        onit.serve()

    return start


def complete(onit, authority):
    authority.send(Message("task", "task", "context", [{"text": "input"}], {}))
    onit.wait_for_rest(authority.ids["task"], "completed")
    return authority.replies("task")[-1]


def assert_card(url, name, example):
    card = call(f"{url}/.well-known/agent-card.json").json()
    assert (card["name"], card["version"]) == (name, "1.2.3")
    assert card["skills"][0]["examples"] == [example]


def test_a_command_completes_a_task(onit, start):
    start("7a0dff5/command.toml")

    assert complete(onit, Embedded(onit)) == "input launched hello argument project"
    assert_card(onit.url, "Coder", "Fix the build")


@pytest.mark.parametrize("summarizer", ["worker", "none"])
def test_a_command_completes_a_task_of_inkbox(onit, start, stand_in, summarizer):
    start("7a0dff5/inkbox.toml", ONIT_SUMMARY__KIND=summarizer)

    assert complete(onit, Inkbox(onit, stand_in)) == "input"


@pytest.mark.parametrize("choices", [{}, *OTHER_CHOICES], ids=["claude", "codex", "hermes", "acp"])
def test_an_agent_is_served(onit, start, choices):
    start("7a0dff5/agent.toml", **choices)

    assert call(f"{onit.url}/health").status == 200


def test_a_worktree_is_prepared_and_its_work_is_handed_back(onit, start):
    start("254f5d8/team.toml")
    embedded = Embedded(onit)

    answer = complete(onit, embedded)

    branch = git(onit.folder / "origin", "branch", "--list", "onit/*", "--format=%(refname:short)")
    assert answer == f"copied\nprepared\n\nBranch: {branch}\nThe branch is pushed.\nPublished."
    assert embedded.attachments("task")[0]["filename"] == "changes.patch"


def test_a_named_agent_has_its_own_command_card_and_callers(onit, start):
    start("254f5d8/team.toml")
    ci, nightly = (onit.caller(agent="reviewer", token=it) for it in CALLER_TOKENS.values())

    assert ci.send("input").outcome() == ("completed", "input launched hello argument")
    assert_card(ci.url(), "Reviewer", "Review my change")
    with pytest.raises(HttpError, match="HTTP 403"):
        nightly.send("input")


def test_a_budget_refuses_a_task_and_the_operator_is_told(onit, start):
    start("254f5d8/team.toml")
    nightly = onit.caller(token=CALLER_TOKENS["nightly"])
    notifications = onit.folder / "notifications"
    notifications.touch()

    assert nightly.send("input").outcome()[0] == "completed"

    with pytest.raises(HttpError, match="HTTP 429"):
        nightly.send("input")
    wait_for("a notification", lambda: '"budget"' in notifications.read_text())


def test_the_keys_of_pods_are_read(onit, install):
    install("254f5d8/kubernetes.toml")
    shutil.copy(POD_TEMPLATE, onit.folder)

    refusal = onit.run("--config", onit.config_file).stderr

    # Either comes only once every key has been read.
    assert re.search("built without Kubernetes|cannot find a cluster", refusal), refusal


@pytest.mark.parametrize("release", RELEASES)
def test_the_files_up_to_a_release_have_exactly_its_keys(release, tmp_path):
    commits, used = list(RELEASES), {}
    for commit in commits[: commits.index(release) + 1]:
        for file in (HERE / commit).glob("*.toml"):
            collect(tomllib.loads(file.read_text()), "", used)

    known = {table: released_keys(release, table, tmp_path) for table in used}
    # `[worker]` shares this key with `[agents.NAME]`, only to refuse it.
    known["worker"].discard("card")
    assert used == known


def collect(table, path, used):
    if path not in FREE:
        used.setdefault(path, set()).update(table)
    for key, value in table.items():
        inner = f"{path}.{'NAME' if path in FREE else key}".lstrip(".")
        for item in value if isinstance(value, list) else [value]:
            if isinstance(item, dict):
                collect(item, inner, used)


def released_keys(release, table, folder):
    """A released onit names a table's keys when it refuses an unknown one."""
    header = f"[[{table}]]" if table.endswith("skills") else table and f"[{table}]"
    (folder / "unknown.toml").write_text(f"{header.lower()}\nunknown = 1\n")
    command = [RELEASES[release], "--config", folder / "unknown.toml"]
    ran = subprocess.run(command, env={}, capture_output=True, text=True, timeout=PATIENCE_SECONDS)
    return set(re.findall(r"`(\w+)`", ran.stderr.partition("expected")[2]))
