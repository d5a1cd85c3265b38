"""Twenty tasks on two nodes, while onit, the API server, a pod and a node fail in turn."""

import cluster
from rig.wait import wait_for

TASKS = 20


def test_every_task_has_one_outcome_and_no_two_attempts_overlap(own_cluster, onit, root, request):
    witness = root / "witness"
    witness.mkdir()
    witness.chmod(0o777)
    cluster.mount(onit.template, witness, "/witness", writable=True)
    onit.start(worker={"max_concurrent": TASKS, "reattach_seconds": 20})
    tasks = [onit.send("work") for _ in range(TASKS)]

    def runs(task):
        file = witness / f"{task.id}.runs"
        return file.read_text().split() if file.exists() else []

    def wait_for_runs(count):
        wait_for(f"{count} runs", lambda: sum(len(runs(it)) for it in tasks) >= count)

    wait_for_runs(TASKS)
    nodes = {it["metadata"]["name"]: it["spec"]["nodeName"] for it in cluster.pods()}
    assert set(nodes.values()) == {"node1", "node2"}
    # Now, since the scheduler hears of it late once the API server has been killed.
    cluster.kubectl("cordon", "node2")
    request.addfinalizer(lambda: cluster.kubectl("uncordon", "node2"))

    onit.kill()
    cluster.kill_api_server()
    onit.start()
    wait_for(
        "every turn to be found", lambda: all("attached" in onit.events(it.id) for it in tasks)
    )
    wait_for("the API server", cluster.api_server_is_up)
    cluster.kill_api_server()
    wait_for("the API server", cluster.api_server_is_up)
    assert [len(runs(it)) for it in tasks] == [1] * TASKS

    deleted = next(it for it in tasks if nodes[runs(it)[0]] == "node1")
    cut_off = [it for it in tasks if nodes[runs(it)[0]] == "node2"]
    cluster.set_link("node2", "down")
    try:
        cluster.kubectl("delete", "pod", runs(deleted)[0])
        # As an impatient operator would. The pod runs on, though the API server has forgotten it.
        cluster.kubectl("delete", "pod", runs(cut_off[0])[0], "--force", "--grace-period=0")
        wait_for_runs(TASKS + 1 + len(cut_off))
    finally:
        cluster.set_link("node2", "up")
    (witness / "finish").touch()

    for task in tasks:
        assert task.outcome() == ("completed", "finished")
        assert len(task.messages()) == 2, "one receipt and one outcome"
        assert len(runs(task)) == (2 if task in [deleted, *cut_off] else 1)
    assert not (witness / "overlap").exists()


def test_a_turn_outlasts_a_broken_connection_and_gets_the_decision_that_was_lost(own_cluster, onit):
    onit.template["spec"]["nodeName"] = "node1"
    onit.start(worker={"reattach_seconds": 120, "workspace": "worktree", "git": {"patch": True}})
    task = onit.send("echo work >sum.py; ask waiting; cat /tmp/decision")
    request = onit.wait_for_approval("waiting")

    cluster.set_link("node1", "down")
    try:
        onit.decide("approve", request)
        wait_for("onit to notice", lambda: "to dial in" in onit.log)
    finally:
        cluster.set_link("node1", "up")

    assert task.outcome()[1].startswith('{"approved":true')
    assert task.read()["artifacts"][0]["parts"][1]["data"]["files"] == ["sum.py"]
    assert onit.events(task.id).count("started") == 1
