"""What a turn can do in a pod, and what stays out of it."""

import base64
import hashlib
import json
import os
import socket
import ssl
import struct
import subprocess

import cluster
from rig.git import commit, git
from rig.wait import wait_for

WORKTREES = {"workspace": "worktree", "git": {"patch": True}}


def greet(ticket, **changes):
    """Dials as that pod's host would, and gives what onit says before it hangs up."""
    context = ssl.create_default_context(cadata=base64.b64decode(ticket["certificate"]))
    context.verify_flags = ssl.VERIFY_DEFAULT
    host, port = ticket["address"].split(":")
    greeting = {"attempt": ticket["attempt"], "token": ticket["token"], "key": "k", "release": ""}
    frame = json.dumps(greeting | changes).encode() + b"\n"
    with context.wrap_socket(socket.create_connection((host, port)), server_hostname="onit") as tls:
        tls.sendall(struct.pack(">I", len(frame)) + frame)
        return tls.recv(1024)


def test_files_come_and_go_and_neither_spec_nor_log_has_the_task(onit):
    onit.start()
    content = os.urandom(3 << 20)
    file = {"raw": base64.b64encode(content).decode(), "filename": "data.bin"}
    outcome = '{"intent": "complete", "text": "ok", "artifacts": [{"parts": [{"path": "out"}]}]}'
    script = "env >/tmp/env; ls /var/run/secrets >>/tmp/env; cat /proc/1/environ >>/tmp/env; "
    script += "sha256sum /tmp/onit-turn/files/1/data.bin | cat - /tmp/env >out; "
    task = onit.send(file, f"{script} ask text-marker; call outcome '{outcome}'")
    onit.wait_for_approval("text-marker")

    wait_for("its status", lambda: cluster.pods()[0]["status"]["phase"] == "Running")
    (pod,) = cluster.pods()
    assert "marker" not in json.dumps(pod)
    assert task.id not in json.dumps(pod)
    assert cluster.kubectl("logs", pod["metadata"]["name"]) == ""
    ticket = json.loads(pod["spec"]["containers"][0]["env"][-1]["value"])
    assert greet(ticket, token="0" * 64) == greet(ticket, attempt="another") == b""
    onit.approve("text-marker")

    assert task.outcome() == ("completed", "ok")
    seen = base64.b64decode(task.read()["artifacts"][0]["parts"][0]["raw"]).decode()
    assert hashlib.sha256(content).hexdigest() in seen
    assert "the-pods-secret" in seen
    for absent in ("not-for-any-pod", ticket["token"], "kubernetes.io"):
        assert absent not in seen


def test_a_branch_goes_to_each_pod_and_its_work_comes_back(onit, project, clone):
    (project / ".env").write_text("copied\n")
    setup = ["sh", "-c", "hostname >built; echo spoiled >sum.py"]
    onit.start(worker=WORKTREES | {"git": {"patch": True, "copy": [".env"], "setup": setup}})

    script = "echo own >a; git add a; git commit -qm Own; : >.gitignore; echo first >>sum.py"
    first = onit.send(f"{script}; test $(cat built) = $(hostname) && cat .env built")
    state, answer = first.outcome()
    second = onit.send("rm a; echo second >>sum.py; cat built", context=first.context)

    assert (state, answer.split()[0]) == ("completed", "copied")
    assert second.outcome()[1].split()[0] != answer.split()[1], "another pod"
    folder = clone(first)
    assert sorted(it.name for it in folder.iterdir()) == [".git", ".gitignore", "a", "sum.py"]
    assert (clone(second) / "sum.py").read_text() == "original\nfirst\nsecond\n"
    assert not (folder / "a").exists()
    log = subprocess.check_output(["git", "log", "--format=%s", answer.split()[-1]], cwd=project)
    assert b"\nOwn\nStart" in log


def test_work_that_cannot_be_taken_is_no_success(onit, project):
    onit.start(worker=WORKTREES)
    script = (
        "git update-ref HEAD $(printf 'tree %s\\nparent %s\\n\\nNo author.\\n' "
        "$(git rev-parse HEAD^{tree} HEAD) | git hash-object -t commit --literally -w --stdin)"
    )

    task = onit.send(f"""{script}; call outcome '{{"intent": "complete", "text": "ok"}}'""")

    state, words = task.outcome()
    assert (state, words.split(":")[0]) == (
        "failed",
        "The work has something that git refuses to share",
    )
    assert "missingAuthor" in onit.story_of(task)
    subprocess.run(["git", "fsck", "--strict"], cwd=project, check=True)


def test_the_tree_is_the_work_and_a_repository_inside_it_is_named(onit, clone):
    onit.start(worker=WORKTREES | {"git": {"patch": True}})
    script = "git checkout -q --orphan other; echo new >sum.py; git commit -qam Other"

    task = onit.send(f"{script}; git init -q inner; touch inner/a; echo Done.")

    assert "Left out: inner (it is a repository of its own)." in task.outcome()[1]
    assert (clone(task) / "sum.py").read_text() == "new\n"


def test_an_unfinished_merge_goes_on_in_the_next_pod(onit, project):
    git(project, "switch", "--create", "side")
    commit(project, {"sum.py": "theirs\n"})
    git(project, "switch", "main")
    onit.start(worker=WORKTREES)
    first = onit.send("echo ours >sum.py; git commit -qam Ours; git merge side; echo new >a")
    assert first.outcome()[1].startswith("A merge is unfinished: there are conflicts in sum.py.")

    second = onit.send("grep -c = sum.py; echo both >sum.py", context=first.context)

    state, answer = second.outcome()
    assert (state, answer.split()[0]) == ("completed", "1")
    branch = answer.split()[-1]
    assert [git(project, "show", f"{branch}:{it}") for it in ("sum.py", "a")] == ["both", "new"]
    assert git(project, "merge-base", "side", branch) == git(project, "rev-parse", "side")


def test_a_reviewer_in_another_pod_starts_from_the_delegators_work(onit):
    onit.config["worker"] |= WORKTREES
    reviewer = onit.config["worker"] | {
        "env": {"SCRIPT": "cat sum.py; git diff --name-only $ONIT_BASE_COMMIT"}
    }
    delegate = """echo draft >sum.py; call delegate '{"peer": "reviewer", "text": "Look."}'"""
    script = f'if [ $ONIT_TURN = 1 ]; then {delegate}; else printf %s "$input"; fi'
    onit.start(
        worker={"peers": ["reviewer"], "env": {"SCRIPT": script}}, agents={"reviewer": reviewer}
    )

    state, answer = onit.send("Work.").outcome()

    assert state == "completed"
    assert json.loads(answer.splitlines()[0])["text"].startswith("draft\nsum.py")


def test_a_cancel_and_a_budget_stop_the_pod_and_keep_its_work(onit, project):
    onit.start(worker=WORKTREES, budgets={"nightly": {"tokens_per_day": 10}})
    canceled = onit.send("echo partial >sum.py; ask waiting")
    costly = onit.caller("nightly").send("""call usage '{"input_tokens": 11}'; sleep 600""")
    onit.wait_for_approval("waiting")

    canceled.cancel()

    assert "tokens_per_day" in costly.outcome()[1]
    onit.wait_until_idle()
    branch = onit.admin(f"tasks/{canceled.id}")["branch"]
    assert subprocess.check_output(["git", "show", f"{branch}:sum.py"], cwd=project) == b"partial\n"


def test_a_turn_goes_on_through_a_restart_and_one_that_is_not_wanted_is_deleted(onit):
    cluster.kubectl("create", "-f", "-", given=onit.template | {"metadata": {"name": "onit-other"}})
    onit.start()
    kept = onit.send("ask kept; echo once")
    onit.wait_for_approval("kept")
    onit.run("backup", onit.folder / "backup.db", "--config", onit.config_file)
    onit.send("ask forgotten")
    onit.wait_for_approval("forgotten")

    onit.stop()
    assert len(cluster.pods()) == 2
    (onit.folder / "backup.db").rename(onit.journal)
    onit.start()

    wait_for("the other pod to go", lambda: len(cluster.pods()) == 1)
    onit.approve("kept")
    assert kept.outcome() == ("completed", "once")
    assert onit.events(kept.id).count("started") == 1
    cluster.wait_until_no_pod_is_left()
    assert "deletionTimestamp" not in cluster.kubectl("get", "pod", "onit-other", "-o", "json")


def test_doctor_runs_a_pod_by_itself_or_through_the_running_onit(onit):
    def doctor():
        return onit.run("doctor", "--config", onit.config_file)

    onit.configure(worker={"command": ["absent"]})
    assert "problem worker     the pod lacks absent" in doctor().stdout
    onit.start(worker={"command": ["cat"]})

    ran = doctor()

    assert (ran.returncode, "has reached onit" in ran.stdout) == (0, True), ran.stdout


def test_a_worker_that_only_looks_at_an_earlier_commit_loses_no_work(onit, project, clone):
    setup = ["sh", "-c", "test ! -e broken && mkdir .env && echo secret >.env/token"]
    onit.start(worker=WORKTREES | {"git": {"patch": True, "setup": setup}})
    first = onit.send("touch broken; : >.gitignore; git checkout -qb mine; echo done")
    assert first.outcome()[0] == "completed"

    script = "touch two; git add two; git commit -qm Two; git checkout -q HEAD~2; echo done"
    second = onit.send(script, context=first.context)

    assert second.outcome()[0] == "completed", "though its setup fails"
    assert "worker.git.setup fails" in onit.story_of(second)
    clone(first)
    names = sorted(it.name for it in clone(second).iterdir())
    assert names == [".git", ".gitignore", "broken", "sum.py", "two"]


def test_a_check_runs_in_a_pod_of_its_own(onit, project):
    check = '[ -n "$KUBERNETES_SERVICE_HOST" ] && [ ! -e /tmp/of-the-turn ] && [ ! -e broken ]'
    onit.start(worker={"check": {"command": ["sh", "-c", check]}})

    good = onit.send("touch work /tmp/of-the-turn; echo Done.").outcome()
    bad = onit.send("touch broken; echo Done.").outcome()

    assert (good[0], "passed the check" in good[1]) == ("completed", True)
    assert (bad[0], "failed the check" in bad[1]) == ("failed", True)


def test_a_pods_calls_are_logged_and_its_change_shows_once_it_is_sent(onit):
    onit.start(worker=WORKTREES | {"log": True})
    logged = """call tool '{"name": "bash", "line": "make"}'"""
    task = onit.send(f"echo new >sum.py; {logged}; ask go; echo Done.")
    onit.wait_for_approval("go")

    def look(command):
        return onit.run(command, task.id, "--config", onit.config_file)

    assert look("log").stdout.endswith("bash  make\n")
    assert "runs in a pod" in look("diff").stderr
    onit.approve("go")
    assert task.outcome()[0] == "completed"
    assert look("diff").stdout.endswith("-original\n+new\n")
