#!/bin/sh
# A `worker.git.publish` that opens a pull request for the branch, once, and prints its address.
#
#   publish = ["sh", "open-pr.sh", "OWNER/REPO"]
#
# `gh` is told the repository, so that it reads no git settings, which a worker could have written.
set -eu
repository=${1:?name the repository, as OWNER/REPO}

# onit runs this again after a crash, and for each later task of the conversation.
url=$(gh pr list --repo "$repository" --head "$ONIT_BRANCH" --state open --json url --jq '.[0].url // empty')
if [ -z "$url" ]; then
    # GitHub takes a body of 65,536 characters.
    url=$(head -c 65000 | gh pr create --repo "$repository" --head "$ONIT_BRANCH" \
        ${ONIT_BASE_BRANCH:+--base "$ONIT_BASE_BRANCH"} --title="$ONIT_TITLE" --body-file -)
fi
echo "Pull request: $url"
