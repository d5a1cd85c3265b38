#!/bin/sh
# Runs an agent in a pod with an empty environment, in a network that has only loopback.
# The scripted model and the turn routes are relayed into it.
set -eu
export PATH="$PATH:/usr/sbin"
relays=$(mktemp -d)
ports=$(ss --no-header --listening --tcp --numeric | sed 's/.*127.0.0.1:\([0-9]*\).*/\1/')
socat "UNIX-LISTEN:$relays/8000,fork" "TCP:$MODEL" >/dev/null 2>&1 &
for port in $ports; do
    socat "UNIX-LISTEN:$relays/$port,fork" "TCP:127.0.0.1:$port" >/dev/null 2>&1 &
done
cp -r /settings/. "$HOME"
# shellcheck disable=SC2016,SC2086 # The inner shell expands these, and $VARIABLES is a list.
relays=$relays ports="8000 $ports" exec unshare --map-root-user --net sh -c '
    ip link set lo up
    for port in $ports; do
        socat "TCP-LISTEN:$port,fork" "UNIX-CONNECT:$relays/$port" >/dev/null 2>&1 &
        until [ -e "$relays/$port" ] && ss --listening --tcp --numeric | grep -q ":$port "; do sleep 0.01; done
    done
    exec unshare --map-user=1000 --map-group=1000 env -i "$@"' \
    sh "PATH=$PATH" "HOME=$HOME" "HERMES_HOME=${HERMES_HOME:-}" $VARIABLES "$@"
