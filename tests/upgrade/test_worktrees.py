"""Work that a released onit had in a worktree is saved and handed back by today's."""

import base64

import pytest

from rig.git import commit, create_repository, git
from rig.wait import wait_for

from .migration import upgrade
from .releases import since

pytestmark = since("254f5d8")

# It runs in onit's folder, and blocks for as long as that has the file `block`.
PUBLISH = """
touch publishing; while [ -e block ]; do sleep 0.05; done
echo "Published $ONIT_TITLE: $(cat)"
"""
EDIT = "Edit\necho new >readme"


@pytest.fixture
def origin(root, onit, turns):
    project = create_repository(root / "project", {"readme": "old\n"})
    git(root, "clone", "--bare", project, "origin")
    git(project, "remote", "add", "origin", root / "origin")
    handing_back = {"patch": True, "push": "origin", "publish": ["sh", "-c", PUBLISH]}
    onit.configure(worker={"directory": project, "workspace": "worktree", "git": handing_back})
    return root / "origin"


def changed_lines(task):
    patch = base64.b64decode(task.attachments()[0]["raw"]).decode()
    return patch.partition("@@\n")[2].splitlines()


def assert_handed_back(task, origin):
    replies = task.replies_once("completed")
    branch = git(origin, "branch", "--list", "onit/*", "--format=%(refname:short)")

    assert replies == [f"Done.\n\nBranch: {branch}\nThe branch is pushed.\nPublished Edit: Done."]
    assert git(origin, "log", "--format=%s", f"main..{branch}") == "Edit"
    assert changed_lines(task) == ["-old", "+new"]


@pytest.mark.parametrize("lease", [0, 600])
def test_a_held_outcome_gets_its_wrap_up_again_and_not_its_turn(onit, turns, send, origin, lease):
    (onit.folder / "block").touch()
    onit.start(worker={"reattach_seconds": lease})
    task = send(f"{EDIT}; echo Done.")
    wait_for("the wrap-up", (onit.folder / "publishing").exists)
    onit.kill()
    (onit.folder / "publishing").unlink()

    upgrade(onit)

    wait_for("the wrap-up once more", (onit.folder / "publishing").exists)
    assert task.replies() == []
    (onit.folder / "block").unlink()
    assert_handed_back(task, origin)
    assert turns.count(task.id) == 1


def test_a_turn_that_outlived_onit_is_wrapped_up(onit, turns, send, origin):
    onit.start(worker={"reattach_seconds": 600})
    task = send(f"{EDIT}; pause; echo Done.")
    turn = turns.paused(task.id)

    upgrade(onit)

    turn.resume()
    assert_handed_back(task, origin)
    assert turns.count(task.id) == 1


def test_a_patch_starts_where_its_task_began_and_the_next_task_keeps_the_branch(onit, send, origin):
    onit.start()
    task = send(f"{EDIT}; outcome ask_caller More?", "context")
    task.replies_once("input_required")

    upgrade(onit)

    assert "an earlier release" in onit.run("diff", task.id, "--config", onit.config_file).stderr
    task.follow_up("echo more >>readme; echo Done.")
    task.replies_once("completed")
    assert changed_lines(task) == ["-old", "+new", "+more"]
    later = send("echo later >>readme; echo Done.", "context")
    later.replies_once("completed")
    assert changed_lines(later) == [" new", " more", "+later"]
    assert later.report()["branch"] == task.report()["branch"]


@pytest.mark.parametrize("is_running", [False, True])
def test_a_worktree_carries_over_with_all_that_it_holds(onit, turns, send, origin, is_running):
    project = origin.parent / "project"
    commit(project, {".gitignore": "*.log\n"})
    (project / "clé.env").write_text("PASSWORD=made-up-value\n")
    onit.start(worker={"reattach_seconds": 600, "git": {"copy": ["clé.env"], "push": "origin"}})
    work = (
        "git switch -qc mine; echo 1 >committed; git add committed;"
        "git -c user.name=W -c user.email=w@localhost commit -qm Mine;"
        "echo 2 >staged; git add staged; echo 3 >untracked; echo 4 >ignored.log"
    )
    first = send(f"{work}; {'pause' if is_running else ':'}; echo Done.", "context")
    turn = turns.paused(first.id) if is_running else first.replies_once("completed")

    upgrade(onit)

    if is_running:
        turn.resume()
        first.replies_once("completed")
    later = send("cat committed staged untracked ignored.log clé.env", "context")
    assert later.replies_once("completed")[0].startswith("1\n2\n3\n4\nPASSWORD=made-up-value")
    branch = git(origin, "branch", "--list", "onit/*", "--format=%(refname:short)")
    pushed = git(origin, "ls-tree", "--name-only", branch).split()
    assert pushed == [".gitignore", "committed", "readme", "staged", "untracked"]
    assert len(git(project, "worktree", "list").splitlines()) == 1
