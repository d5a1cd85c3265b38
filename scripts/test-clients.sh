#!/usr/bin/env bash
# Runs onit against other people's software: the official Python A2A SDK, as a client of 1.0 and
# of 0.3 and as a server, Inkbox's client, the official MCP client, and Chromium on the dashboard.
#
#   scripts/test-clients.sh [pytest options]      for example: -k push
#
# The packages are installed once, into a cache. The tests talk on loopback only.
# ONIT_BINARY names an onit to test in place of a debug build.
#
# Needs Python 3.11 or later, curl, flock, and chromium on the PATH.
set -euo pipefail

# Folders of tests/clients. The two SDKs share a name, so each has its own environment.
suites=(current legacy mcp_client browser)
cache=${XDG_CACHE_HOME:-$HOME/.cache}/onit-clients
no_tests_selected=5

install_suite() {
    local venv=$cache/$1 wanted=tests/clients/$1/requirements.txt
    cmp --silent "$wanted" "$venv/installed" && return
    echo "Installing $wanted into $venv" >&2
    python3 -m venv --clear "$venv"
    "$venv/bin/pip" install --quiet --disable-pip-version-check --requirement "$wanted"
    cp "$wanted" "$venv/installed"
}

ONIT_BINARY=${ONIT_BINARY:+$(realpath -e "$ONIT_BINARY")}
cd "$(dirname "$0")/.."

mkdir -p "$cache"
{
    flock 9
    for suite in "${suites[@]}"; do install_suite "$suite"; done
} 9>"$cache/lock"

if [[ -z $ONIT_BINARY ]]; then
    cargo build --locked --bin onit
    ONIT_BINARY=$(realpath -e "${CARGO_TARGET_DIR:-target}/debug/onit")
fi

cargo build --locked --example stand-in-inkbox
stand_in=$(realpath -e "${CARGO_TARGET_DIR:-target}/debug/examples/stand-in-inkbox")

cd tests/clients
passed=0 failed=0
for suite in "${suites[@]}"; do
    # The browser's tests mostly wait for the page's next poll.
    if [[ $suite == browser ]]; then workers=(--numprocesses 3); else workers=(); fi
    # An empty environment keeps out proxies, and settings meant for an onit of yours.
    if env -i PATH="$cache/$suite/bin:$PATH" LANG=C.UTF-8 ONIT_BINARY="$ONIT_BINARY" STAND_IN_INKBOX="$stand_in" \
        python -B -m pytest "${workers[@]}" "$suite" "$@"; then
        passed=1
    elif (($? != no_tests_selected)); then
        failed=1
    fi
done
((passed && !failed))
