#!/bin/sh
# An example `command` worker: it reports word statistics for the caller's text.
#
# onit gives a worker the text on stdin, and takes its stdout as the answer. Anything else goes
# through the turn routes at $ONIT_TURN_URL.
#
# The caller's text is only ever piped. Keep it so in your own worker: never paste it into a
# command or into JSON.
set -eu

# The work takes an instant, so each of the three steps dawdles to let a progress update show.
step_seconds=${EXAMPLE_STEP_SECONDS:-4}
min_words=3

# call ROUTE JSON
call() {
    # The token goes by stdin, because other users of the machine can read a command line.
    printf 'Authorization: Bearer %s\n' "$ONIT_TURN_TOKEN" |
        curl --silent --show-error --fail --noproxy '*' --max-time 30 --output /dev/null \
            --header @- --header 'Content-Type: application/json' \
            --data "$2" "$ONIT_TURN_URL/$1"
}

# step NAME: tells onit which tool is at work, for its progress updates.
step() {
    # A lost report is no reason to fail the task.
    call tool "{\"name\": \"$1\"}" || true
    sleep "$step_seconds"
}

# One word a line, in lower case, without the punctuation around it.
words=$(
    tr -s '[:space:]' '\n' | tr '[:upper:]' '[:lower:]' |
        sed -e 's/^[[:punct:]]*//' -e 's/[[:punct:]]*$//' -e '/^$/d'
)
each_word() {
    printf '%s\n' "$words"
}

total=$(each_word | awk 'NF { count++ } END { print count + 0 }')
if [ "$total" -lt "$min_words" ]; then
    # The caller's answer starts a new turn, with that answer on stdin.
    call outcome "{\"intent\": \"ask_caller\",
        \"text\": \"Which text should I analyze? I need at least $min_words words.\"}"
    exit
fi

step count_words
distinct=$(each_word | sort -u | awk 'END { print NR }')
printf 'Words: %s (%s distinct)\n' "$total" "$distinct"

step rank_words
each_word | sort | uniq -c | sort -k1,1nr -k2 | awk '
    NR <= 3 { list = list separator $2 " (" $1 ")"; separator = ", " }
    END { print "Most frequent: " list }'

step measure_words
each_word | awk 'length > length(longest) { longest = $0 } END { print "Longest: " longest }'
