#!/usr/bin/env bash
# Runs turns in real pods, under the Role of scripts/kubernetes.
#
#   scripts/test-kubernetes.sh [pytest arguments]
#
# It starts a cluster of two nodes, which has no link to any network. That needs root, cgroup v1
# and micromamba. Or it uses yours, and leaves out the tests that break a cluster or run an agent:
#
#   KUBECONFIG         an administrator's. The tests make and delete the namespace onit-test
#   ONIT_TEST_IMAGE    built from scripts/kubernetes/Containerfile, at this commit
#   ONIT_TEST_ADDRESS  an address of this machine that pods can reach
#
# ONIT_KUBERNETES_BINARY names an onit to test in place of a debug build.
set -euo pipefail
export ONIT_BINARY=${ONIT_KUBERNETES_BINARY:+$(realpath -e "$ONIT_KUBERNETES_BINARY")}
cd "$(dirname "$0")/.."
cluster=$PWD/tests/kubernetes/cluster.sh

if [[ -z ${KUBECONFIG:-} ]] && ! "$cluster" possible; then
    echo "SKIPPED the Kubernetes tests: there is no KUBECONFIG, and a cluster needs root, cgroup v1 and micromamba."
    exit 0
fi
if [[ -z $ONIT_BINARY ]]; then
    cargo build --locked --bin onit --features kubernetes
    ONIT_BINARY=$(realpath -e "${CARGO_TARGET_DIR:-target}/debug/onit")
fi
agents=$(scripts/install-agents.sh)
scratch=$(mktemp -d /var/tmp/onit-XXXXXX)
pytest=("$agents/venv/bin/python" -B -m pytest -c tests/kubernetes/pytest.ini --basetemp "$scratch/t")
(($# > 0)) || set -- tests/kubernetes

# Copies programs into the image, each with the libraries that it needs.
add_to_image() {
    cp "$@" "$scratch/image/usr/local/bin"
    ldd "$@" | grep -o '\s/[^ ]*' | sort -u | xargs cp --parents --dereference -t "$scratch/image"
}

if [[ -n ${KUBECONFIG:-} ]]; then
    : "${ONIT_TEST_IMAGE:?must name an image}" "${ONIT_TEST_ADDRESS:?must say where pods reach this machine}"
    "${pytest[@]}" "$@"
else
    trap '"$cluster" down' EXIT
    "$cluster" up 2
    mkdir -p "$scratch"/image/{bin,etc,usr/local/bin}
    strip -o "$scratch/onit" "$ONIT_BINARY"
    add_to_image "$scratch/onit" /usr/bin/{curl,flock,git}
    "$cluster" run busybox --list | grep -vx busybox | xargs -I{} ln -s busybox "$scratch/image/bin/{}"
    cp "${CLUSTER_HOME:-/var/tmp/onit-cluster}/tools/deb/bin/busybox" "$scratch/image/bin"
    ln -s git "$scratch/image/usr/local/bin/git-upload-pack"
    echo 'agent:x:1000:1000::/home/agent:/bin/sh' >"$scratch/image/etc/passwd"
    "$cluster" image onit "$scratch/image"
    "$cluster" run env ONIT_TEST_IMAGE=localhost/onit:1 ONIT_TEST_ADDRESS=10.77.0.1 ONIT_TEST_AGENTS="$agents" \
        "${pytest[@]}" "$@"
fi
rm -rf "$scratch"
