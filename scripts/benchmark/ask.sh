#!/bin/sh
# A worker that answers every message with a question.
exec curl --silent --fail --output /dev/null "$ONIT_TURN_URL/outcome" \
    --header "Authorization: Bearer $ONIT_TURN_TOKEN" \
    --header 'Content-Type: application/json' \
    --data '{"intent": "ask_caller", "text": "What next?"}'
