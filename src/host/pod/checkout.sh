#!/bin/sh
# The git work in a pod. Only a step that has succeeded ends with a line that begins with "done".
set -eu
step=$1
project=$2

case $step in
clone) # BUNDLE BRANCH
    git clone --quiet --branch "$4" "$3" "$project"
    rm "$3"
    cd "$project"
    git remote remove origin
    git update-ref refs/onit/start HEAD
    git config user.name >/dev/null || git config user.name onit
    git config user.email >/dev/null || git config user.email onit@localhost
    echo "done"
    ;;
settle) # What was copied or set up is no one's work, whatever becomes of .gitignore.
    cd "$project"
    git reset --quiet --hard
    list() { git -c core.quotePath=false ls-files --others --exclude-standard "$@"; }
    paths=$(list && list --ignored --directory)
    mkdir -p .git/info
    # Git also lists a folder that only happens to hold nothing else, and then what is in it.
    printf '%s\n\n' "$paths" | awk 'last != "" && !(last ~ /\/$/ && index($0, last) == 1) { print last } { last = $0 }' |
        sed -e 's/[][*?\\ ]/\\&/g' -e 's|^|/|' >>.git/info/exclude
    echo "done"
    ;;
save) # BUNDLE MESSAGE BRANCH. The worker may be running, so its index and its branch stay as they are.
    cd "$project"
    rm -f "$3" .git/onit-index .git/onit-index.lock
    [ ! -e .git/index ] || cp -p .git/index .git/onit-index
    export GIT_INDEX_FILE="$project/.git/onit-index"
    git -c core.safecrlf=false -c advice.addEmbeddedRepo=false add --all
    nested=$(git diff-index --cached --diff-filter=A HEAD | sed -n 's/^:000000 160000 [^	]*	//p')
    [ -z "$nested" ] || { echo "it has a repository of its own inside: $nested" && exit 1; }
    head=$(git rev-parse HEAD)
    tree=$(git write-tree)
    if [ "$tree" != "$(git rev-parse "$head^{tree}")" ]; then
        head=$(git commit-tree --no-gpg-sign "$tree" -p "$head" -m "$4")
    fi
    tip=$(git rev-parse --quiet --verify "refs/heads/$5" || git rev-parse refs/onit/start)
    if git merge-base --is-ancestor "$head" "$tip"; then
        head=$tip # It has only looked at an earlier commit.
    elif ! git merge-base --is-ancestor "$tip" "$head"; then
        echo "it has left the branch $5, and lacks some of that branch's commits" && exit 1
    fi
    if ! git merge-base --is-ancestor "$head" refs/onit/start; then
        git update-ref refs/onit/work "$head"
        git bundle create --quiet "$3" refs/onit/work ^refs/onit/start
    fi
    echo "done $head"
    ;;
esac
