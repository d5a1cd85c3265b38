"""The cluster under test, as its administrator sees it."""

import json
import os
import subprocess
from pathlib import Path

from rig.wait import wait_for
from rig.wire import Json

NAMESPACE = "onit-test"
SHIPPED = Path(__file__).parents[2] / "scripts" / "kubernetes"
IMAGE = os.environ.get("ONIT_TEST_IMAGE", "")
ADDRESS = os.environ.get("ONIT_TEST_ADDRESS", "")
# Only the tests' own cluster has them, and its nodes share this machine's files.
AGENTS_FOLDER = os.environ.get("ONIT_TEST_AGENTS", "")


def kubectl(*arguments: str | Path, given: object = None, namespace: str = NAMESPACE) -> str:
    command = ["kubectl", "--namespace", namespace, *arguments]
    text = None if given is None else json.dumps(given)
    ran = subprocess.run(command, input=text, capture_output=True, text=True, check=False)
    assert ran.returncode == 0, ran.stderr
    return ran.stdout


def pods() -> list[Json]:
    """Those that any onit has made."""
    listed = kubectl("get", "pods", "-l", "app.kubernetes.io/managed-by=onit", "-o", "json")
    found: list[Json] = json.loads(listed)["items"]
    return found


def wait_until_no_pod_is_left() -> None:
    wait_for("the pods to go", lambda: not pods())


def shipped_template() -> Json:
    """With the tests' image, and small enough for twenty to fit."""
    read = kubectl("annotate", "--local", "-f", SHIPPED / "pod.yaml", "tested=yes", "-o", "json")
    pod: Json = json.loads(read)
    pod["spec"]["containers"][0] |= {"image": IMAGE, "resources": {"requests": {"cpu": "10m"}}}
    return pod


def mount(pod: Json, folder: Path | str, at: Path | str, *, writable: bool = False) -> None:
    name = f"host{len(pod['spec']['volumes'])}"
    pod["spec"]["volumes"].append({"name": name, "hostPath": {"path": str(folder)}})
    mounts = pod["spec"]["containers"][0]["volumeMounts"]
    mounts.append({"name": name, "mountPath": str(at), "readOnly": not writable})


def write_kubeconfig(file: Path) -> None:
    """For onit's service account, which has the shipped Role and nothing else."""
    config = json.loads(kubectl("config", "view", "--minify", "--flatten", "-o", "json"))
    config["users"][0]["user"] = {"token": kubectl("create", "token", "onit").strip()}
    config["contexts"][0]["context"]["namespace"] = NAMESPACE
    file.write_text(json.dumps(config))


def kill_api_server() -> None:
    subprocess.run([Path(__file__).with_name("cluster.sh"), "kill-api"], check=True)


def api_server_is_up() -> bool:
    ready = subprocess.run(["kubectl", "get", "--raw", "/readyz"], capture_output=True, check=False)
    return ready.returncode == 0


def set_link(node: str, state: str) -> None:
    """Cuts a node and its pods off from all else, or joins them again."""
    subprocess.run(["ip", "link", "set", node, state], check=True)
