"""Every way in which a pod fails, and what the caller and the operator are told."""

import pytest

import cluster
from cluster import SHIPPED, kubectl
from rig.wait import wait_for

NOT_STARTED = ("failed", "The worker could not be started.")


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"image": "localhost/absent:1", "imagePullPolicy": "Never"}, "ErrImageNeverPull"),
        ({"envFrom": [{"secretRef": {"name": "absent"}}]}, r"secret \"absent\" not found"),
        ({"env": [{"name": "PATH", "value": "/bin"}]}, "executable file not found"),
        ({"resorces": {}}, "unknown field"),
    ],
)
def test_a_pod_that_cannot_start_fails_its_task_with_the_cause_for_the_operator(
    onit, change, cause
):
    onit.container.update(change)
    onit.table["start_seconds"] = 10 if "image" in change or "envFrom" in change else 600
    onit.start()

    task = onit.send("true")

    assert task.outcome() == NOT_STARTED
    assert cause in onit.story_of(task)


def test_a_pod_that_dials_another_onit_trusts_it_with_nothing(onit, root, project):
    (root / "other").mkdir()
    other = type(onit)(root / "other", project)
    other.start()
    onit.table |= {"advertise": other.table["listen"], "start_seconds": 10}
    onit.start()

    task = onit.send("true")

    assert task.outcome() == NOT_STARTED
    other.stop()
    assert "invalid peer certificate" in onit.story_of(task)


def test_no_room_and_a_quota_wait_as_an_outage(onit):
    onit.container["resources"] = {"requests": {"cpu": "10000"}}
    onit.start(worker={"max_attempts": 1, "timeout_seconds": 8})
    task = onit.send("echo ran")
    wait_for("a refusal", lambda: "Insufficient cpu" in onit.story_of(task))
    assert onit.admin("actors")["agents"][0]["outage"]

    cluster.kubectl("create", "quota", "none", "--hard=pods=0")
    onit.container["resources"], onit.config["worker"]["timeout_seconds"] = {}, 600
    wait_for(
        "the quota to hold", lambda: "used" in cluster.kubectl("get", "quota", "none", "-o", "json")
    )
    onit.configure()
    onit.run("reload", "--config", onit.config_file)
    wait_for("a refusal", lambda: "exceeded quota" in onit.story_of(task))
    cluster.kubectl("delete", "quota", "none")

    assert task.outcome() == ("completed", "ran")


def test_running_out_of_memory_says_so_and_a_pods_secret_is_not_kept(onit):
    onit.container["resources"] = {"limits": {"memory": "100Mi"}}
    onit.start()

    task = onit.send("echo $API_KEY >&2; x=0123456789; while :; do x=$x$x; done")

    assert task.outcome() == ("failed", "The worker ran out of memory.")
    assert onit.places_holding("the-pods-secret", task) == []
    survivor = onit.send("(x=0123456789; while :; do x=$x$x; done); exit 3").outcome()[1]
    # With cgroups v2 the kernel kills the whole container.
    assert survivor == "The worker exited with status 3." or not cluster.AGENTS_FOLDER


def test_an_eviction_interrupts_the_attempt_and_the_next_has_its_work(onit):
    onit.start(worker={"workspace": "worktree"})
    task = onit.send("cat partial || { echo so-far >partial; ask waiting; }")
    onit.wait_for_approval("waiting")
    name = cluster.pods()[0]["metadata"]["name"]

    eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": name}}
    route = f"/api/v1/namespaces/{cluster.NAMESPACE}/pods/{name}/eviction"
    cluster.kubectl("create", "--raw", route, "-f", "-", given=eviction)

    assert task.outcome()[1].startswith("so-far")
    assert onit.events(task.id).count("interrupted") == 1


def test_a_pod_that_meets_its_own_limit_is_not_tried_again(onit):
    onit.template["spec"]["activeDeadlineSeconds"] = 10
    onit.start()

    task = onit.send("sleep 600")

    assert task.outcome() == ("failed", "The worker met a limit of its pod, on time or on storage.")
    assert onit.events(task.id).count("started") == 1


def test_a_passing_refusal_waits_as_an_outage(onit):
    kubectl("delete", "rolebinding", "--all")
    try:
        onit.table["start_seconds"] = 2
        onit.start()
        task = onit.send("echo ran")
        wait_for("the outage", lambda: "cannot create resource" in onit.story_of(task))
    finally:
        kubectl("apply", "-f", SHIPPED / "role.yaml")

    assert task.outcome()[0] == "completed"
