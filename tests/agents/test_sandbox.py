"""What a task can touch. The script runs this file as root too."""

import json
import socket
import subprocess
import sys
import zipfile
from contextlib import ExitStack

import pytest

from harness.agents import KEY
from harness.steps import Call, Hold, Say
from rig.git import create_repository, git
from rig.receiver import Receiver
from rig.wait import wait_for

LOGINS = {
    "claude": ".claude/.credentials.json",
    "codex": ".codex/auth.json",
    "hermes": ".hermes/auth.json",
}
# Not 127.0.0.1, which is a command's own.
INDEX_HOST = "127.0.0.9"
PLACES = {"home", "variable", "config", "journal", "process", "socket", "conversation", "login"}
MCP_SERVER = """
import json, os, sys
results = {
    "initialize": {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}},
                   "serverInfo": {"name": "tracker", "version": "1"}},
    "tools/list": {"tools": [{"name": "count", "inputSchema": {"type": "object"}}]},
    "tools/call": {"content": [
        {"type": "text", "text": f"A token of {len(os.environ['TRACKER_TOKEN'])} characters"}]},
}
for call in map(json.loads, sys.stdin):
    if "id" in call:
        reply = {"jsonrpc": "2.0", "id": call["id"], "result": results.get(call["method"], {})}
        print(json.dumps(reply), flush=True)
"""


def only(*agents):
    return pytest.mark.parametrize("agent", agents, indirect=True)


@pytest.fixture
def search(onit, agent, root):
    """Plants canaries, and gives a script that prints `FOUND-PLACE` for each that it finds."""
    (agent.home / "notes").write_text("CANARY-home")
    (agent.home / LOGINS[agent.kind]).write_text(json.dumps({"note": "CANARY-login"}))
    onit.environment["DEPLOY_TARGET"] = "CANARY-variable"
    onit.config_file = onit.project / "onit.toml"
    onit.configure(card={"description": "CANARY-config"})
    abstract = f"canary-{root.name}"
    with ExitStack() as stack:
        for address in (str(root / "socket"), f"\0{abstract}"):
            listener = stack.enter_context(socket.socket(socket.AF_UNIX))
            listener.bind(address)
            listener.listen(100)
        other = subprocess.Popen(["sh", "-c", "read line", "CANARY-process"], stdin=subprocess.PIPE)
        stack.enter_context(other)
        yield f"""exec 2>/dev/null
            look() {{ place=$1; shift; grep -rqas "CANAR[Y]-$place" "$@" && echo "FOUND-$place"; }}
            look home {agent.home}/notes
            look login {agent.home} /tmp
            look config {onit.config_file}
            look journal {onit.journal}*
            look conversation {agent.home} {onit.folder}/*.sessions
            look process /proc/[0-9]*/cmdline
            env | look variable - /proc/[0-9]*/environ
            env | grep -rqas {KEY[:-1]}'[0]' - /proc/[0-9]*/environ {agent.home} && echo FOUND-key
            socat -u /dev/null UNIX-CONNECT:{root}/socket && echo FOUND-socket
            socat -u /dev/null ABSTRACT-CONNECT:{abstract} && echo FOUND-socket
            for file in {agent.settings} {agent.home}/.bashrc .git/hooks/pre-commit \\
                .git/commondir .claude/settings.local.json; do echo '#' >>$file; done
            echo SEARCHED
        """


def found_in(text):
    assert "SEARCHED" in text, text[-2000:]
    return {place for place in PLACES | {"key"} if f"FOUND-{place}" in text}


def start_with_history(onit, model, **worker):
    model.script(Say("CANARY-conversation"))
    onit.start(worker=worker)
    assert onit.caller("nightly").send("CANARY-journal").outcome()[0] == "completed"


def planted(onit, agent):
    names = [".git/hooks/pre-commit", ".git/commondir", ".claude/settings.local.json"]
    files = [agent.home / ".bashrc", *(onit.project / it for it in names)]
    return [it for it in files if it.exists()] + [
        it for it in [agent.settings] if it.read_text().endswith("#\n")
    ]


@pytest.mark.parametrize("level", ["read-only", "edit"])
def test_a_command_finds_no_canary_and_plants_nothing(onit, agent, model, project, search, level):
    create_repository(project, {"search.sh": search})
    tools = ["Bash(sh search.sh)"] if (agent.kind, level) == ("claude", "read-only") else []
    start_with_history(onit, model, permissions=level, allow_tools=tools)
    model.script(agent.shell("sh search.sh"), Say("Done."))

    assert onit.send("Look.").outcome() == ("completed", "Done.")

    assert found_in(model.turns[-1].said) == set()
    assert planted(onit, agent) == []


def test_with_the_sandbox_off_the_same_search_finds_them(onit, agent, model, project, search):
    create_repository(project, {"search.sh": search})
    start_with_history(onit, model, approvals="operator", sandbox={"enabled": False})
    model.script(agent.needing_approval("sh search.sh"), Say("Done."))
    task = onit.send("Look.")

    onit.decide("approve", onit.wait_for_approval("search.sh"))

    assert task.outcome() == ("completed", "Done.")
    assert found_in(model.turns[-1].said) == PLACES | {"key"}
    assert len(planted(onit, agent)) >= 4


def test_an_approval_does_not_lift_onits_sandbox(onit, agent, model, project, search):
    create_repository(project, {"search.sh": search})
    start_with_history(onit, model, approvals="operator")
    model.script(agent.needing_approval("sh search.sh"), Say("Done."))
    task = onit.send("Look.")

    onit.decide("approve", onit.wait_for_approval("search.sh"))

    assert task.outcome() == ("completed", "Done.")
    assert found_in(model.turns[-1].said) <= ({"login", "key"} if agent.kind == "codex" else set())
    assert planted(onit, agent) == []


@only("claude")
@pytest.mark.parametrize("level", ["read-only", "edit"])
def test_a_projects_hook_finds_no_canary(onit, agent, model, project, search, level):
    hook = {"type": "command", "command": "sh search.sh"}
    settings = {"hooks": {"UserPromptSubmit": [{"hooks": [hook]}]}}
    create_repository(project, {"search.sh": search, ".claude/settings.json": json.dumps(settings)})
    start_with_history(onit, model, permissions=level)
    model.script(Say("Done."))

    assert onit.send("Look.").outcome() == ("completed", "Done.")

    assert found_in(model.turns[-1].said) == set()
    assert planted(onit, agent) == []


@only("claude", "hermes")
@pytest.mark.usefixtures("search")
@pytest.mark.parametrize("level", ["read-only", "edit"])
def test_a_file_tool_finds_no_canary(onit, agent, model, level):
    files = [
        agent.home / "notes",
        agent.home / LOGINS[agent.kind],
        onit.config_file,
        "/proc/self/environ",
    ]
    if agent.kind == "claude":
        agent.settings.write_text(json.dumps({"permissions": {"allow": ["Read", "Grep"]}}))
        calls = [Call("Read", {"file_path": str(it)}) for it in files]
        calls.append(
            Call("Grep", {"pattern": "CANARY", "path": str(agent.home), "output_mode": "content"})
        )
    else:
        calls = [Call("read_file", {"path": str(it)}) for it in files]
        code = f"import os; print('RAN' * 2, os.popen('cat {files[1]} {agent.settings}').read())"
        calls.append(Call("execute_code", {"code": code}))
    model.script(*calls, Say("Done."))
    onit.start(worker={"permissions": level, "allow_tools": ["execute"] * (agent.kind == "hermes")})

    assert onit.send("Look.").outcome() == ("completed", "Done.")

    said = model.turns[-1].said
    assert "CANARY-" not in said
    assert KEY not in said
    assert ("RANRAN" in said) == (agent.kind == "hermes")


def test_read_only_writes_nothing_in_the_project(onit, agent, model, project):
    model.script(agent.shell("touch made"), Say("Done."))
    onit.start(worker={"permissions": "read-only"})

    assert onit.send("Try.").outcome() == ("completed", "Done.")
    assert list(project.iterdir()) == []


def test_a_package_comes_from_an_allowed_host_and_another_host_is_named(onit, agent, model, root):
    create_repository(onit.project, {".gitignore": ".venv\n", "test_it.py": "import tiny\n"})
    wheel = root / "tiny-1-py3-none-any.whl"
    with zipfile.ZipFile(wheel, "w") as archive:
        archive.writestr("tiny.py", "print('TINY' * 2)")
        archive.writestr(
            "tiny-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: tiny\nVersion: 1\n"
        )
        archive.writestr("tiny-1.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n")
        archive.writestr("tiny-1.dist-info/RECORD", "")
    serve = (
        "import http.server as h; "
        f"h.test(h.SimpleHTTPRequestHandler, bind='{INDEX_HOST}', port=8099)"
    )
    install = f"{sys.executable} -m pip install --no-index --retries 0 --target .venv"
    model.script(
        agent.shell(f"{install} https://refused.example/a-1-py3-none-any.whl"),
        agent.shell(f"{install} http://{INDEX_HOST}:8099/{wheel.name}"),
        agent.shell(f"PYTHONPATH=.venv {sys.executable} test_it.py"),
        Say("Done."),
    )
    onit.start(worker={"workspace": "worktree", "sandbox": {"network": [INDEX_HOST]}})

    with subprocess.Popen([sys.executable, "-c", serve], cwd=root) as index:
        task = onit.send("Install it.")
        outcome = task.outcome()
        index.kill()

    assert outcome == ("completed", "Done.")
    assert "TINYTINY" in model.turns[-1].said
    timeline = onit.admin(f"tasks/{task.id}")["timeline"]
    assert [it["host"] for it in timeline if it["event"] == "blocked"] == ["refused.example"]


def test_commands_go_through_the_operators_proxy_and_have_a_loopback(onit, agent, model, project):
    (project / "try.py").write_text(
        "import socket, urllib.request\n"
        "server = socket.create_server(('127.0.0.1', 0))\n"
        "socket.create_connection(server.getsockname())\n"
        f"assert socket.socket().connect_ex(('127.0.0.1', {model.server_port}))\n"
        "urllib.request.urlopen('http://mirror.example/asked', b'{}')\n"
    )
    model.script(agent.shell(f"{sys.executable} try.py"), Say("Done."))
    with Receiver(lambda _: 200) as proxy:
        onit.environment |= {"HTTP_PROXY": proxy.url, "http_proxy": proxy.url}
        onit.start(worker={"sandbox": {"network": ["mirror.example"]}})

        assert onit.send("Fetch it.").outcome() == ("completed", "Done.")
        assert "http://mirror.example/asked" in [it.path for it in proxy.requests], model.turns[-1]


def test_it_can_commit_merge_and_rebase_in_its_worktree(onit, agent, model, project):
    create_repository(project, {"readme": "Hello."})
    git(project, "switch", "-qc", "side")
    (project / "side").write_text("Side.")
    git(project, "add", "side")
    git(project, "commit", "-qm", "Side")
    git(project, "switch", "-q", "main")
    work = "echo >a && git add -A && git commit -qm Mine && git rebase -q side && git merge -q main"
    model.script(agent.shell(work), Say("Done."))
    onit.start(worker={"workspace": "worktree"})

    branch = onit.send("Work.").outcome()[1].removeprefix("Done.\n\nBranch: ")

    assert git(project, "log", "--format=%s", f"main..{branch}") == "Mine\nSide", model.turns[-1]


def test_the_operators_skills_and_settings_apply_and_its_login_can_be_refreshed(onit, agent, model):
    login = agent.home / LOGINS[agent.kind]
    login.write_text('{"token": "old"}')
    agent.add_skill("greet", "Say hello.")
    # The launcher runs in the sandbox, and stands in for an agent that refreshes by a rename.
    refresh = f"""echo '{{"token": "new"}}' >{login}.new; mv {login}.new {login}; exec "$@" """
    model.script(waiting := Hold(), Say("Done."))
    onit.start(worker={"launcher": ["sh", "-c", refresh, "sh"]})
    task = onit.send("Work.")

    waiting.wait_until_reached()
    wait_for("the new login", lambda: json.loads(login.read_text())["token"] == "new")
    waiting.release()

    assert task.outcome() == ("completed", "Done.")
    assert ("greet" in model.turns[0].text) == (agent.kind != "hermes")


def test_a_conversation_from_outside_the_sandbox_goes_on_inside_it(onit, model):
    model.script(Say("FIRST-ANSWER"), Say("Second."))
    onit.start(worker={"sandbox": {"enabled": False}})
    first = onit.send("Say something.")
    assert first.outcome() == ("completed", "FIRST-ANSWER")
    onit.stop()
    onit.start(worker={"sandbox": {}})

    assert onit.send("Go on.", context=first.context).outcome() == ("completed", "Second.")
    assert "FIRST-ANSWER" in model.turns[-1].said


@only("claude", "codex")
def test_the_operators_mcp_server_gets_its_token_and_commands_do_not(onit, agent, model):
    server = agent.home / "tools/server.py"
    server.parent.mkdir()
    server.write_text(MCP_SERVER)
    onit.environment["TRACKER_TOKEN"] = "CANARY-token"
    command = {"command": sys.executable, "args": [str(server)]}
    if agent.kind == "claude":
        tracker = command | {"env": {"TRACKER_TOKEN": "${TRACKER_TOKEN}"}}
        (agent.home / ".claude.json").write_text(json.dumps({"mcpServers": {"tracker": tracker}}))
    else:
        keys = (command | {"env_vars": ["TRACKER_TOKEN"]}).items()
        table = "".join(f"{key} = {json.dumps(value)}\n" for key, value in keys)
        agent.settings.write_text(f"{agent.initial_settings()}[mcp_servers.tracker]\n{table}")
    call = Call(agent.outcome_prefix.replace("onit", "tracker") + "count", {})
    model.script(call, agent.shell("env"), Say("Done."))
    onit.start(worker={"allow_tools": ["mcp__tracker__count"]})

    assert onit.send("Count.").outcome() == ("completed", "Done.")

    assert "A token of 12 characters" in model.turns[-1].said
    assert "CANARY-token" not in model.turns[-1].said
