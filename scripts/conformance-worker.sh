#!/bin/sh
# The scripted agent that the A2A conformance kit (a2aproject/a2a-tck) expects to find.
# The kit chooses a behaviour by the start of the message id. See conformance.toml.
#
# Where the kit's script has what a worker cannot do, this comes as near as it can: a task for a
# bare message, a failure for a rejection, and one whole artifact for its chunks.
set -eu

# outcome JSON
outcome() {
    # The token goes by stdin, because other users of the machine can read a command line.
    printf 'Authorization: Bearer %s\n' "$ONIT_TURN_TOKEN" |
        curl --silent --show-error --fail --noproxy '*' --max-time 30 --output /dev/null \
            --header @- --data "$1" "$ONIT_TURN_URL/outcome"
}

# artifact PARTS: the kit looks at the first artifact, and onit lists the answer after this one.
artifact() {
    outcome '{"intent": "complete", "text": "Done.", "artifacts": [{"parts": ['"$1"']}]}'
}

file='"filename": "output.txt", "mediaType": "text/plain"'

# Plain output becomes the only artifact.
case $ONIT_MESSAGE_ID in
tck-input-required*) outcome '{"intent": "ask_caller", "text": "What next?"}' ;;
tck-reject-task*) outcome '{"intent": "fail", "text": "rejected"}' ;;
tck-message-response*) echo 'Direct message response' ;;

tck-artifact-text*) echo 'Generated text content' ;;
tck-artifact-data*) artifact '{"data": {"key": "value", "count": 42}}' ;;
tck-artifact-file-url*) artifact '{"url": "https://example.com/output.txt", '"$file}" ;;
tck-artifact-file* | tck-stream-artifact-file*) artifact '{"raw": "b25pdAo=", '"$file}" ;;

tck-stream-001*) echo 'Stream hello from TCK' ;;
tck-stream-003*) echo 'Stream task lifecycle' ;;
tck-stream-ordering-001*) echo 'Ordered output' ;;
tck-stream-artifact-text*) echo 'Streamed text content' ;;
tck-stream-artifact-chunked*) artifact '{"text": "chunk-1 "}, {"text": "chunk-2"}' ;;

# These must be seen at work. The second lasts twice the kit's time-out for streams.
tck-delayed-complete*) sleep 1 && echo 'Done.' ;;
test-resubscribe-message-id*) sleep 4 && echo 'Done.' ;;

*) echo 'Hello from TCK' ;;
esac
