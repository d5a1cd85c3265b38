#!/bin/sh
# A `notify.command` that posts each event to a chat's incoming webhook, which shows its `text`.
#
#   command = ["sh", "notify-chat.sh", "/etc/onit/chat-url"]
#
# The file holds the webhook's URL. That is a secret, so it stays out of curl's arguments.
set -eu

curl --silent --fail --max-time 8 --retry 2 --config /dev/fd/3 \
    --header 'Content-Type: application/json' --data-binary @- 3<<EOF
url = "$(tr -d '[:space:]' <"$1")"
EOF
