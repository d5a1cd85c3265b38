"""Fixtures. Every test has a namespace with no pods, and must leave it so."""

import json
import subprocess
from pathlib import Path

import pytest

import cluster
from cluster import ADDRESS, NAMESPACE, SHIPPED, kubectl
from harness.agents import Claude
from harness.onit import OnitWithAgent
from rig.git import create_repository
from rig.wire import free_address

WORKER = Path(__file__).with_name("worker.sh").read_text()


class OnitWithPods(OnitWithAgent):
    """Its pods are made from `template`, and `table` is its `[worker.kubernetes]`."""

    def __init__(self, root, project):
        super().__init__(root, project, Claude(root / "home", ""))
        self.table = {"template": "pod.yaml", "listen": free_address(ADDRESS)}
        self.template = cluster.shipped_template()
        self.container = self.template["spec"]["containers"][0]
        command = ["sh", "-c", WORKER]
        self.config["worker"] |= {"kind": "command", "command": command, "kubernetes": self.table}
        self.config["worker"] |= {"approvals": "operator"}
        self.config["authority"] = {"retry_seconds": 0.5}
        self.environment["KUBECONFIG"] = str(root / "kubeconfig")
        self.environment["ONITS_OWN_SECRET"] = "not-for-any-pod"
        cluster.write_kubeconfig(root / "kubeconfig")

    def configure(self, **sections):
        (self.folder / "pod.yaml").write_text(json.dumps(self.template))
        super().configure(**sections)

    def story_of(self, task):
        return json.dumps(self.admin(f"tasks/{task.id}"))

    def approve(self, request):
        self.decide("approve", self.wait_for_approval(request))


@pytest.fixture(scope="session", autouse=True)
def namespace():
    kubectl("create", "namespace", NAMESPACE)
    kubectl("apply", "-f", SHIPPED / "role.yaml")
    kubectl("create", "secret", "generic", "agent-keys", "--from-literal=API_KEY=the-pods-secret")
    yield
    kubectl("delete", "namespace", NAMESPACE, "--wait=false")


@pytest.fixture
def own_cluster():
    if not cluster.AGENTS_FOLDER:
        pytest.skip("it needs the tests' own cluster")


@pytest.fixture
def root(tmp_path_factory):
    return tmp_path_factory.mktemp("t")


@pytest.fixture
def project(root):
    return create_repository(root / "project", {"sum.py": "original\n", ".gitignore": ".env\n"})


@pytest.fixture
def onit(root, project):
    """Not yet started. Its log is shown if the test fails."""
    onit = OnitWithPods(root, project)
    yield onit
    print(f"Files: {root}\n{onit.log}")
    try:
        # Only a test that has failed leaves any.
        for task in onit.admin("actors")["tasks"] if onit.url else []:
            onit.run("cancel", task["task_id"], "--config", onit.config_file)
        cluster.wait_until_no_pod_is_left()
    finally:
        onit.stop()
        kubectl("delete", "pods", "--all", "--grace-period=1")


@pytest.fixture
def clone(root, project):
    """A caller's own checkout. Calling it applies a task's patch there."""
    folder = root / "clone"
    subprocess.run(["git", "clone", "-q", project, folder], check=True)

    def apply(task):
        patch = task.read()["artifacts"][0]["parts"][0]["raw"]
        subprocess.run(
            "base64 -d | git apply", shell=True, cwd=folder, input=patch.encode(), check=True
        )
        return folder

    return apply
