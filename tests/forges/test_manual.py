"""The team page's very file and commands, and the recipes, with the real agents and Gitea."""

import json
import re
import subprocess
from pathlib import Path

import pytest

from harness.agents import Claude, Codex
from harness.onit import OnitWithAgent
from harness.steps import Call, Hold, Say
from rig.git import commit, git
from rig.wait import PATIENCE_SECONDS, wait_for

DOCS = Path(__file__).parents[2] / "docs"
TOKEN = "ONIT_WORKER__FORGE__TOKEN"
PACKAGE = {"name": "api", "version": "1.0.0", "scripts": {"test": "node test.js"}}
PROJECT = {
    "package.json": json.dumps(PACKAGE),
    "package-lock.json": json.dumps({"lockfileVersion": 3, "packages": {"": {"name": "api"}}}),
    "sum.js": "module.exports = (a, b) => a + b;\n",
    "test.js": "require('assert').equal(require('./sum')(2, 2), 4, 'WRONG-SUM');\n",
    ".gitignore": "node_modules\n",
}

pytestmark = pytest.mark.parametrize("forge", ["gitea"], indirect=True)


def block(page, language, having=""):
    blocks = re.findall(rf"```{language}\n(.*?)```", (DOCS / page).read_text(), re.DOTALL)
    [found] = [it for it in blocks if having in it]
    return found


def shell(onit, script, folder=None, **variables):
    """In another terminal, which lacks the forge's token unless it is given."""
    others = {name: it for name, it in onit.environment.items() if name != TOKEN}
    return subprocess.run(
        ["sh", "-ec", script],
        cwd=folder or onit.cwd,
        env=others | variables,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=PATIENCE_SECONDS,
        check=False,
    )


def printed(onit, script, **variables):
    ran = shell(onit, script, **variables)
    assert ran.returncode == 0, ran.stdout + ran.stderr
    return ran.stdout


@pytest.fixture
def claude(root, model):
    return Claude(root / "home", model.url)


@pytest.fixture
def onit(root, team, claude, model):
    """The file is as the page has it. Variables name the tests' forge, and free ports."""
    team.push("main", PROJECT)
    folder, programs = claude.home / "team", claude.home / ".cargo/bin"
    folder.mkdir()
    programs.mkdir(parents=True)
    git(folder, "clone", "--quiet", team.git_url("alice"), "api")
    git(folder / "api", "remote", "set-url", "origin", "git@nowhere.invalid:x/y.git")
    with OnitWithAgent(root, folder, claude) as onit:
        (programs / "onit").symlink_to(onit.binary)
        onit.config_file = folder / "team.toml"
        onit.config_file.write_text(block("team.md", "toml"))
        onit.environment |= Codex(claude.home, model.url).environment() | {
            "PATH": f"{programs}:{onit.environment['PATH']}",
            "ONIT_SERVER__LISTEN": "127.0.0.1:0",
            "ONIT_ADMIN__LISTEN": "127.0.0.1:0",
            "ONIT_WORKER__FORGE__URL": team.forge.url,
            "ONIT_WORKER__FORGE__REPOSITORY": team.name,
            TOKEN: team.forge.tokens["onit"],
            "ONIT_WORKER__FORGE__POLL_SECONDS": "0.3",
        }
        _, *before, serve = block("team.md", "sh", "onit serve").splitlines()
        assert serve == "onit serve --config team.toml"
        findings = printed(onit, "\n".join(before), **onit.environment).splitlines()
        assert [it for it in findings if it.startswith("warning")] == []
        onit.serve()
        yield onit


def test_the_team_page_goes_from_an_issue_to_a_merge(onit, team, claude, model):
    review = iter(
        [Call("exec_command", {"cmd": "cat less.js; touch mine"}), Say("REVIEWED: fine.")]
    )
    model.rule = lambda request: next(review) if "input" in request.body else None
    model.script(
        claude.shell("echo 'module.exports = (a, b) => a - b;' | tee less.js >sum.js"),
        midway := Hold(),
        claude.onit_tool("complete", text="All tests pass."),
        Say("Done."),
        claude.shell("git checkout origin/main sum.js && npm test"),
        claude.onit_tool("delegate", peer="reviewer", text="Review it."),
        Say("Waiting."),
        claude.onit_tool("complete", text="It can subtract.", title="Add subtraction"),
        Say("Done."),
    )
    issue = team.issue("bob", "It cannot subtract", "Add that.")
    team.say(issue, "@onit Fix this, and have it reviewed.", "bob")
    midway.wait_until_reached()

    listing, diff, log = block("team.md", "sh", "onit diff").splitlines()
    task = printed(onit, listing).splitlines()[1].split()[0]
    assert "+module.exports = (a, b) => a - b;" in printed(onit, diff.replace("ID", task))
    onit.kill()
    onit.serve()
    midway.release()
    assert "  ok      Bash  git checkout origin/main" in printed(onit, log.replace("ID", task))

    team.wait_for_post(issue)
    [pull] = team.pulls()
    assert pull["title"] == "Add subtraction"
    assert (
        f"Commit {team.head(pull['head']['ref'])[:12]} passed the check `npm test`" in pull["body"]
    )
    assert "REVIEWED: fine." in pull["body"]
    assert "WRONG-SUM" in model.turns[4].said
    team.merge(pull["number"])
    wait_for(
        "its cost", lambda: "1 of 1 were merged" in printed(onit, "onit usage --config team.toml")
    )
    assert git(team.folder, "diff", "--name-only", "HEAD", team.head("main")) == "less.js"
    assert team.call("alice", "GET", f"issues/{issue}")["state"] == "closed"


def test_the_ci_job_has_a_red_commit_mended_once(onit, team, claude, model, root):
    token = printed(onit, "onit callers add ci --config team.toml").strip()
    git(root, "clone", "--quiet", team.git_url("alice"), "job")

    def run_job():
        job = block("callers.md", "sh", "npm test")
        return shell(onit, job, root / "job", ONIT_URL=onit.url, ONIT_TOKEN=token)

    assert run_job().returncode == 0
    (root / "job/test.log").unlink()
    commit(root / "job", {"sum.js": "module.exports = () => 5;\n"})
    git(root / "job", "push", "--quiet")
    model.script(claude.shell("echo 'module.exports = () => 4;' >sum.js"), Say("Mended."))

    first, second = run_job(), run_job()

    [pull] = team.pulls()
    assert (first.returncode, second.returncode, len(model.turns)) == (1, 1, 2)
    assert all(f"Pull request: {pull['html_url']}" in it.stdout for it in (first, second))
    assert "WRONG-SUM" in model.turns[0].said


def test_the_nightly_job_runs_once_a_day(onit, team, claude, model):
    [save] = re.findall(r"`(\(umask.*?)`", (DOCS / "callers.md").read_text())
    printed(onit, save)
    # As cron reads it: the command follows five fields, and ends at a bare percent sign.
    command = re.split(r"(?<!\\)%", block("callers.md", "crontab").split(" ", 5)[5])[0]
    command = command.replace("\\%", "%").replace("http://127.0.0.1:8767", onit.url)
    model.script(claude.shell("echo >fix.js"), Say("Fixed one."))
    # With the date fixed, since midnight may pass between the two.
    command = f'date() {{ command date --date 2026-01-01 "$@"; }}; {command}'
    as_cron = {"HOME": str(claude.home), "PATH": "/usr/bin:/bin"}

    for _ in range(2):
        answer = subprocess.check_output(
            ["sh", "-c", command],
            env=as_cron,
            cwd=claude.home,
            stdin=subprocess.DEVNULL,
            text=True,
            timeout=PATIENCE_SECONDS,
        )
        assert answer.startswith("Fixed one.")

    assert (len(team.pulls()), len(model.turns)) == (1, 2)
