#!/bin/sh
# A stand-in for Claude Code. It records its run in a new folder under $1, then runs the file
# `script` there, which may use the functions below.

folder=$1
shift
case " $* " in
*" --mcp-config "*) ;;
*) exit 0 ;; # Not a turn: onit is checking the installation.
esac

number=1
until mkdir "$folder/run.agent.$number" 2>/dev/null; do number=$((number + 1)); done
run=$folder/run.agent.$number
printf '%s\n' "$@" >"$run/arguments"
while IFS= read -r line; do
    case $line in
    *'"type":"user"'*) printf '%s\n' "$line" >"$run/input" && break ;;
    *) echo '{"type":"control_response","response":{"subtype":"error"}}' ;;
    esac
done
echo $$ >"$run/pids"

begin() {
    printf '{"type":"system","subtype":"init","session_id":"%s","mcp_servers":[{"name":"onit","status":"connected"}]}\n' "$1"
}

start_tool() {
    printf '{"type":"assistant","message":{"content":[{"type":"tool_use","id":"%s","name":"Bash","input":{}}]}}\n' "$1"
}

end_tool() {
    printf '{"type":"user","message":{"content":[{"type":"tool_result","tool_use_id":"%s"}]}}\n' "$1"
}

answer() {
    printf '{"type":"result","subtype":"success","is_error":false,"result":"%s"}\n' "$1"
}

# Ends as after an HTTP status $1 from the model service, with the words $2.
refuse() {
    printf '{"type":"result","is_error":true,"api_error_status":%s,"result":"%s"}\n' "$1" "${2:-Refused}"
    exit 1
}

# Ends as at a usage limit that resets at the second $1.
hit_limit() {
    printf '{"type":"rate_limit_event","rate_limit_info":{"status":"rejected","resetsAt":%s}}\n' "$1"
    refuse 429
}

read_follow_up() {
    IFS= read -r line
    printf '%s\n' "$line" >>"$run/input"
}

take_follow_up() {
    printf '%s\n' "$line" | sed 's/^{/{"isReplay":true,/'
}

is_told() {
    grep -q "$1" "$run/input"
}

is_resuming() {
    grep -q '^--resume=' "$run/arguments"
}

lose_conversation() {
    echo '{"type":"result","subtype":"error_during_execution","is_error":true,"errors":["No conversation found with session ID: x"]}'
    exit 1
}

# Waits until the test resumes the turn.
pause() {
    : >"$run/paused"
    while [ -e "$run/paused" ]; do sleep 0.02; done
}

# shellcheck source=/dev/null
. "$folder/script"
