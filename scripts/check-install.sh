#!/usr/bin/env bash
# Installs the last commit in both ways that onit is shipped, and has each binary do a task in an
# empty folder. Arguments go to `cargo install`: --debug makes it quicker.
set -euo pipefail
cd "$(dirname "$0")/.."
repository=$PWD
export CARGO_TARGET_DIR=${CARGO_TARGET_DIR:-$repository/target}
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

try() (
    mkdir "$1/empty" && cd "$1/empty"
    export HOME=$1 PATH=$1/bin:$PATH ONIT_SERVER__LISTEN=127.0.0.1:0 ONIT_ADMIN__LISTEN=127.0.0.1:0
    mkfifo "$1/banner"
    onit serve -- wc -w >"$1/banner" &
    trap 'kill $! && wait' EXIT
    { read -r _ tasks && read -r _ admin _; } <"$1/banner"
    [[ $(onit send --to "$tasks" "one two three") == 3 ]]
    curl --silent --fail --output /dev/null "$admin/dashboard/main.js"
    echo "The onit from ${1##*/} works."
)

cargo install --locked --root "$scratch/git" --git "file://$repository" "$@"
try "$scratch/git"

cargo package --workspace --no-verify --allow-dirty
for crate in "$CARGO_TARGET_DIR"/package/onit-*.crate; do tar -xzf "$crate" -C "$scratch"; done
actors=("$scratch"/onit-actors-*)
# Until both crates are published, the one must be told where the other is.
cargo install --root "$scratch/package" --path "$scratch"/onit-[0-9]* \
    --config "patch.crates-io.onit-actors.path='${actors[0]}'" "$@"
try "$scratch/package"
