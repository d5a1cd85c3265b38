#!/bin/sh
# A tour of the Inkbox path that needs no account. It starts the tests' stand-in Inkbox and
# onit, plays Inkbox's part by sending signed webhooks, and shows what comes of each.
#
# Needs cargo, curl and openssl; uses jq if it is there. Everything stays on loopback and in a
# temporary folder. After the build it takes about 15 seconds.
set -eu

cd "$(dirname "$0")/.."
cargo build --bin onit --example stand-in-inkbox
built=${CARGO_TARGET_DIR:-target}/debug

scratch=$(mktemp -d)
inkbox_pid=
onit_pid=
clean_up() {
    # onit goes first, so that Inkbox is still there for what it has to send.
    for pid in $onit_pid $inkbox_pid; do
        kill "$pid" 2>/dev/null || true
        wait "$pid" 2>/dev/null || true
    done
    rm -rf "$scratch"
}
trap clean_up EXIT
trap 'exit 1' HUP INT PIPE TERM

heading() {
    printf '\n== %s\n' "$1"
}

fail() {
    printf '%s\n' "$1" >&2
    [ ! -s "$scratch/onit.log" ] || cat "$scratch/onit.log" >&2
    exit 1
}

http() {
    curl --silent --show-error --noproxy '*' --max-time 30 "$@"
}

# wait_for PATTERN COMMAND...: runs the command until its output matches, for up to a minute.
wait_for() {
    pattern=$1
    shift
    tries=0
    until "$@" 2>/dev/null | grep -q "$pattern"; do
        tries=$((tries + 1))
        [ "$tries" -lt 300 ] || fail "Gave up waiting for '$pattern'."
        sleep 0.2
    done
}

# deliver EVENT KEY EXPECTED: signs a webhook as Inkbox does, posts it, and checks the answer.
deliver() {
    request_id=$(openssl rand -hex 8)
    now=$(date +%s)
    digest=$(printf '%s.%s.%s' "$request_id" "$now" "$1" | openssl dgst -sha256 -hmac "${2#whsec_}")
    answer=$(
        http "$onit_url/webhook" --data-binary "$1" --write-out ' HTTP %{http_code}' \
            --header 'Content-Type: application/json' \
            --header "X-Inkbox-Request-ID: $request_id" \
            --header "X-Inkbox-Timestamp: $now" \
            --header "X-Inkbox-Signature: sha256=${digest##* }"
    )
    printf '%s\n' "$answer"
    case $answer in
        *"$3"*) ;;
        *) fail "Expected $3." ;;
    esac
}

# create_task TEXT: acts as a caller, and prints the webhook that Inkbox would send.
create_task() {
    printf '%s' "$1" | http --fail "$INKBOX_BASE_URL/control/tasks" --data-binary @-
}

task_id_of() {
    printf '%s\n' "$1" | sed 's/.*"task_id":"\([^"]*\)".*/\1/'
}

show_task() {
    http --fail "$INKBOX_BASE_URL/control/tasks/$1"
}

show_actors() {
    if command -v jq >/dev/null; then
        http --fail "$admin_url/admin/actors" | jq .
    else
        http --fail "$admin_url/admin/actors" --write-out '\n'
    fi
}

heading 'Starting a stand-in Inkbox, and onit with the example worker'
# Settings meant for a real gateway would override the ones below.
for name in $(env | sed -n -E 's/^((INKBOX|ONIT)_[A-Za-z0-9_]*)=.*/\1/p'); do
    unset "$name"
done

"$built/examples/stand-in-inkbox" >"$scratch/inkbox.env" &
inkbox_pid=$!
wait_for '^INKBOX_BASE_URL=' cat "$scratch/inkbox.env"
set -a
# shellcheck source=/dev/null # The stand-in's address and keys, as INKBOX_* variables.
. "$scratch/inkbox.env"
set +a

cp scripts/example-worker.sh "$scratch"
cat >"$scratch/config.toml" <<'EOF'
server.listen = "127.0.0.1:0"
admin.listen = "127.0.0.1:0"
journal.path = "journal.db"
authority.kind = "inkbox"
worker.kind = "command"
worker.command = ["./example-worker.sh"]
progress.interval_seconds = 5
EOF
"$built/onit" --config "$scratch/config.toml" >"$scratch/onit.out" 2>"$scratch/onit.log" &
onit_pid=$!
wait_for '^Admin:' cat "$scratch/onit.out"
onit_url=$(awk '$1 == "Tasks:" { print $2 }' "$scratch/onit.out")
admin_url=$(awk '$1 == "Admin:" { print $2 }' "$scratch/onit.out")
printf 'Inkbox: %s\nonit:   %s\nAdmin:  %s\n' "$INKBOX_BASE_URL" "$onit_url" "$admin_url"
# onit looks for work when it starts. Let it finish, so that it is the webhook that brings the task.
sleep 1

heading 'A caller creates a task, and Inkbox sends a signed webhook'
event=$(create_task 'The quick brown fox jumps over the lazy dog, and the dog sleeps on.')
task=$(task_id_of "$event")
deliver "$event" "$INKBOX_SIGNING_KEY" '"admitted"'

heading 'The same webhook again starts nothing'
deliver "$event" "$INKBOX_SIGNING_KEY" '"duplicate"'

heading 'A forged one, signed with another key, is refused'
deliver "$event" whsec_a-wrong-guess 'HTTP 401'

heading 'A second task arrives'
event=$(create_task 'Nobody will wait for these words to be counted.')
unwanted=$(task_id_of "$event")
deliver "$event" "$INKBOX_SIGNING_KEY" '"admitted"'
wait_for '"running": *2' show_actors

heading 'Each task has an actor: GET /admin/actors'
show_actors

heading 'The second caller cancels, which stops that worker'
event=$(http --fail --request POST "$INKBOX_BASE_URL/control/tasks/$unwanted/cancel")
deliver "$event" "$INKBOX_SIGNING_KEY" '"canceled"'

heading 'The first task, as its caller sees it once it has finished (about 12 seconds)'
wait_for '^state: completed' show_task "$task"
show_task "$task"

heading 'The canceled task got no answer'
show_task "$unwanted"

heading 'Finished tasks have no actor: GET /admin/actors'
wait_for '"tasks": *\[\]' show_actors
show_actors
