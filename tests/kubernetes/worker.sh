#!/bin/sh
# The tests' worker. It runs the last line of its input, or else $SCRIPT, as shell code.
input=$(cat)

call() {
    curl --silent --data "$2" "$ONIT_TURN_URL/$1" --header "Authorization: Bearer $ONIT_TURN_TOKEN"
}

# Waits for the test's decision on the request $1.
ask() {
    call approval "{\"tool\": \"shell\", \"request\": \"$1\"}" >/tmp/decision
}

# Works until the test says so. Every node sees /witness, so the lock shows any overlap.
work() {
    exec 9>"/witness/$ONIT_TASK_ID.lock"
    flock -n 9 || touch /witness/overlap
    hostname >>"/witness/$ONIT_TASK_ID.runs"
    until [ -e /witness/finish ]; do sleep 1; done
    echo finished
}

eval "${SCRIPT:-$(printf '%s\n' "$input" | tail -n 1)}"
