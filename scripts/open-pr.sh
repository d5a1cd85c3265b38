#!/bin/sh
# A `worker.git.publish` that opens a pull request for the branch, once, and prints its address.
#
#   publish = ["sh", "open-pr.sh", "OWNER/REPO"]
set -eu
repository=${1:?name the repository, as OWNER/REPO}

# onit's evidence goes first, where no markup of the answer's can hide it.
body() {
    [ -z "${ONIT_EVIDENCE:-}" ] || printf '%s\n\n---\n\n' "$ONIT_EVIDENCE"
    cat
}

# Inside a repository, gh takes the pull request's base from git's settings, even with --repo.
cd /
# onit runs this again after a crash, and for each later task of the conversation.
# With 75 it asks to be run again, since GitHub may be down.
url=$(gh pr list --repo "$repository" --head "$ONIT_BRANCH" --state open --json url --jq '.[0].url // empty') || exit 75
if [ -z "$url" ]; then
    # GitHub takes a body of 65,536 characters.
    url=$(body | head -c 65000 | gh pr create --repo "$repository" --head "$ONIT_BRANCH" \
        ${ONIT_BASE_BRANCH:+--base "$ONIT_BASE_BRANCH"} --title="$ONIT_TITLE" --body-file -)
fi
echo "Pull request: $url"
