#!/usr/bin/env bash
# Runs onit with the real Claude Code, Codex and Hermes against a scripted model.
#
#   scripts/test-agents.sh [pytest arguments]      for example: -k codex
#
# The agents are installed once, into a cache. They run with an empty environment, a fresh
# home and a made-up key, in a network that has only loopback: no login of yours is in reach.
# ONIT_BINARY names an onit to test in place of a debug build, and USER_ID=0 runs them as root.
#
# Needs Linux, npm, Python 3.11 to 3.13, git, iproute2, bubblewrap and socat.
set -euo pipefail

# All that onit, the agents and the tests find on their PATH, beside the agents themselves.
system_programs=(
    awk basename bash bwrap cat chmod cp cut date dirname env find git grep head id ln ls mkdir
    mktemp mv node npm printf ps pwd readlink rm sed setsid sh sleep socat sort stat tail tee test
    touch tr true uname wc which
)
suite=${SUITE:-agents}
cache=$("$(dirname "$0")/install-agents.sh")

ONIT_BINARY=${ONIT_BINARY:+$(realpath -e "$ONIT_BINARY")}
cd "$(dirname "$0")/.."
if [[ -z $ONIT_BINARY ]]; then
    cargo build --locked --bin onit
    ONIT_BINARY=$(realpath -e "${CARGO_TARGET_DIR:-target}/debug/onit")
fi

# Not in /tmp, where the agents' sandboxes allow writes that some tests expect them to stop.
scratch=$(mktemp -d /var/tmp/onit-XXXXXX)
mkdir "$scratch/bin"
for program in "${system_programs[@]}"; do
    path=$(type -P "$program") || { echo "$program is not installed" >&2 && exit 1; }
    ln -s "$path" "$scratch/bin"
done

# Raising loopback takes root in the new namespaces. The tests then run as the user with the id $1,
# whoever started them, because agents behave differently under root. The shell stays as
# process 1 to reap orphans, and whatever is left running ends with it.
run_as() {
    local user=$1 files
    files=$(mktemp -d "$scratch/XXX")

    shift
    # shellcheck disable=SC2016
    unshare --map-root-user --net --pid --kill-child --mount-proc \
        sh -c 'PATH=$PATH:/usr/sbin ip link set lo up && "$@"; exit $?' sh \
        unshare --map-user="$user" --map-group="$user" \
        env -i PATH="$cache/bin:$scratch/bin" HOME="$scratch" LANG=C.UTF-8 ONIT_BINARY="$ONIT_BINARY" \
        "$cache/venv/bin/python" -B -m pytest --basetemp "$files" "${@#tests/"$suite"/}" ||
        { echo "The tests' files are kept in $files" >&2 && exit 1; }
}

# The suite's two halves run side by side. Hermes takes as long as the other two agents.
if [[ $suite == agents ]]; then half=hermes; else half='chaos or whole_way'; fi
run_half() {
    run_as 1000 -k "$half"
    [[ $suite != agents ]] || run_as 0 test_sandbox.py -k 'canary or approval or package'
}

cd "tests/$suite"
if (($# > 0)); then
    run_as "${USER_ID:-1000}" "$@"
else
    run_half >"$scratch/beside" 2>&1 &
    status=0
    (run_as 1000 -k "not ($half)") || status=1
    wait $! || status=1
    cat "$scratch/beside"
    ((status == 0)) || exit 1
fi

rm -rf "$scratch"
