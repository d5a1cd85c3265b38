#!/bin/sh
# It runs the last line of its input, or the script of that name, as shell code.
# That may use these functions.
call() {
    curl --silent --data "$2" "$ONIT_TURN_URL/$1" --header "Authorization: Bearer $ONIT_TURN_TOKEN"
}
ask() { call outcome "{\"intent\": \"ask_caller\", \"text\": \"$1\"}"; }
approval() { call approval "{\"tool\": \"shell\", \"request\": \"$1\"}"; }
until_told() { until [ -e "$HOME/go" ]; do sleep 0.05; done; }

line=$(grep -v '^{"' | tail -n 1)
eval "$(cat "$HOME/scripts/$line" 2>/dev/null || printf %s "$line")"
