#!/bin/sh
# The tests' worker. It records its run in a new folder under $1, then runs $SCRIPT or else the last
# line of its input as shell code, which may use the functions below.

number=1
until mkdir "$1/run.$ONIT_TASK_ID.$number" 2>/dev/null; do
    [ -d "$1" ] || exit 1
    number=$((number + 1))
done
run=$1/run.$ONIT_TASK_ID.$number
cat >"$run/input"
env >"$run/env"
echo $$ >"$run/pids"

# Waits until the test resumes the turn.
pause() {
    : >"$run/paused"
    while [ -e "$run/paused" ]; do sleep 0.02; done
}

call() {
    curl --silent --output /dev/null --data "$2" "$ONIT_TURN_URL/$1" \
        --header "Authorization: Bearer $ONIT_TURN_TOKEN" \
        --header 'Content-Type: application/json'
}

# outcome INTENT TEXT
outcome() {
    call outcome "{\"intent\": \"$1\", \"text\": \"$2\"}"
}

# Asks for approval of the request $1, and prints the answer.
approval() {
    : >"$run/asking"
    curl --silent --data "{\"tool\": \"shell\", \"request\": \"$1\"}" "$ONIT_TURN_URL/approval" \
        --header "Authorization: Bearer $ONIT_TURN_TOKEN"
}

# delegate PEER TEXT
delegate() {
    call delegate "{\"peer\": \"$1\", \"text\": \"$2\"}"
}

# Leaves three processes that hold the turn's pipes: a child, a child in a session of its own,
# and an orphan in a session of its own. Should onit miss one, it ends with the test's folder.
leave_descendants() {
    # shellcheck disable=SC2016 # The descendant expands these.
    linger='echo $$ >>"$0/pids"; while [ -d "$0" ]; do sleep 1; done'
    sh -c "$linger" "$run" &
    setsid sh -c "$linger" "$run" &
    (setsid sh -c "$linger" "$run" &)
    while [ "$(wc -l <"$run/pids")" -lt 4 ]; do sleep 0.01; done
}

last_line=${SCRIPT:-$(tail -n 1 "$run/input")}
case $last_line in
'{"'*) pause ;; # Data, a file or a peer's result, for the test to look at.
*) eval "$last_line" ;;
esac
