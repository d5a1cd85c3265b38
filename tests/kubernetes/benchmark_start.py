"""From a free slot to a running worker, beside a bare pod's start.

export ONIT_KUBERNETES_BINARY=target/release/onit
scripts/test-kubernetes.sh -s tests/kubernetes/benchmark_start.py
"""

import base64
import json
import socket
import ssl
import time
from collections.abc import Callable
from pathlib import Path
from statistics import median
from typing import Any
from urllib.request import Request, urlopen

import pytest

import cluster
from rig.wait import wait_for

PAIRS = 15


def create(pod: object, kubeconfig: Path) -> None:
    """As onit does, without the time that kubectl takes to start."""
    config = json.loads(kubeconfig.read_text())
    server, token = config["clusters"][0]["cluster"], config["users"][0]["user"]["token"]
    trusted = base64.b64decode(server["certificate-authority-data"]).decode()
    url = f"{server['server']}/api/v1/namespaces/{cluster.NAMESPACE}/pods"
    headers = {"authorization": f"Bearer {token}", "content-type": "application/json"}
    request = Request(url, json.dumps(pod).encode(), headers)
    urlopen(request, context=ssl.create_default_context(cadata=trusted)).close()


@pytest.mark.parametrize("workspace", ["shared", "worktree"])
def test_start(onit: Any, root: Path, workspace: str) -> None:
    listener = socket.create_server((cluster.ADDRESS, 0))
    command = ["curl", "--silent", f"{cluster.ADDRESS}:{listener.getsockname()[1]}"]
    onit.start(worker={"command": command, "workspace": workspace})
    spec = {"restartPolicy": "Never", "automountServiceAccountToken": False}
    spec = onit.template["spec"] | spec | {"containers": [onit.container | {"command": command}]}
    bare = onit.template | {"metadata": {"name": "bare"}, "spec": spec}

    def seconds_until_it_calls(start: Callable[[], object]) -> float:
        began = time.perf_counter()
        start()
        with listener.accept()[0] as call:
            seconds = time.perf_counter() - began
            call.sendall(b"HTTP/1.0 200 OK\r\n\r\ndone")
        cluster.kubectl("delete", "pod", "bare", "--ignore-not-found")
        wait_for("a quiet cluster", lambda: not cluster.pods())
        return seconds

    starts = [lambda: create(bare, root / "kubeconfig"), lambda: onit.send("Call.")]
    pairs = [[seconds_until_it_calls(start) for start in starts] for _ in range(PAIRS)]
    alone, with_onit = (median(it) for it in zip(*pairs, strict=True))
    added = median(ours - theirs for theirs, ours in pairs)
    print(f"\n{workspace}: bare {alone:.2f} s, onit {with_onit:.2f} s, adding {added:.2f} s")
