"""The shipped manifests, with stand-ins for what this cluster lacks: DNS, Services, volumes."""

import shutil
import subprocess

import cluster
from cluster import ADDRESS, IMAGE, SHIPPED, kubectl
from rig.wait import wait_for


def in_agents(*arguments, given=None):
    return kubectl(*arguments, given=given, namespace="agents")


def test_onit_runs_in_its_statefulset_and_starts_a_turn_by_its_service_account(
    own_cluster, root, project
):
    folder, data = shutil.copytree(SHIPPED, root / "manifests"), root / "data"
    subprocess.run(["git", "clone", "-q", "--bare", project, data / "origin"], check=True)
    subprocess.run(["chown", "-R", "1000:1000", data], check=True)
    variables = f"""
            - {{ name: KUBERNETES_SERVICE_HOST, value: {ADDRESS} }}
            - {{ name: KUBERNETES_SERVICE_PORT, value: "6443" }}
          ports:"""
    start = "sed s/onit.agents/$(hostname -i)/ /etc/onit/config.toml >/tmp/config.toml; "
    start += "cp /etc/onit/pod.yaml /tmp; exec onit --config /tmp/config.toml"
    for name, old, new in [
        ("onit.yaml", "registry.example/onit:0.2.0", IMAGE),
        ("onit.yaml", "https://git.example/team/project.git", "/data/origin"),
        ("onit.yaml", "\n          ports:", variables),
        ("onit.yaml", "[onit, --config, /etc/onit/config.toml]", f"[sh, -c, '{start}']"),
        ("pod.yaml", "registry.example/onit:0.2.0", IMAGE),
        ("config.toml", 'kind = "claude"\npermissions = "full"', 'command = ["tee", "sum.py"]'),
    ]:
        text = (folder / name).read_text()
        assert old in text
        (folder / name).write_text(text.replace(old, new))
    volume = {
        "capacity": {"storage": "20Gi"},
        "accessModes": ["ReadWriteOnce"],
        "hostPath": {"path": str(data)},
    }
    volume = {
        "apiVersion": "v1",
        "kind": "PersistentVolume",
        "metadata": {"name": "data"},
        "spec": volume,
    }
    kubectl("create", "-f", "-", given=volume)

    in_agents("apply", "-k", folder)
    in_agents(
        "create", "secret", "generic", "agent-keys", "--from-literal=ANTHROPIC_API_KEY=made-up"
    )
    try:
        in_agents("rollout", "status", "statefulset/onit", "--timeout=120s")
        onit = ["exec", "onit-0", "-c", "onit", "--", "onit"]
        assert "has reached onit" in in_agents(*onit, "doctor", "--config", "/tmp/config.toml")
        assert "changes.patch" in in_agents(
            *onit, "send", "--json", "Fix.", "--config", "/tmp/config.toml"
        )
        wait_for("its pods to go", lambda: in_agents("get", "pods", "-o", "name") == "pod/onit-0\n")
    finally:
        print(
            in_agents("describe", "pods"),
            in_agents("logs", "onit-0", "--all-containers", "--ignore-errors"),
        )
        cluster.kubectl("delete", "namespace", "agents", "--wait=false")
