#!/usr/bin/env bash
# Measures a release build with its default durability. docs/performance.md says what and how.
#
#   scripts/benchmark.sh [MEASURE...]      for example: throughput idle
#
# Sizes may follow a measure's name, as in list-tasks:tasks=5,kib=1024.
#
# ONIT_BINARY names an onit to measure instead, and STAND_IN_INKBOX a release build of that example.
# Journals go under target/, on a real disk.
# Needs Linux, Python 3.11 or later, and 6 GB of space. All load stays on loopback.
set -euo pipefail
ONIT_BINARY=${ONIT_BINARY:+$(realpath -e "$ONIT_BINARY")}
STAND_IN_INKBOX=${STAND_IN_INKBOX:+$(realpath -e "$STAND_IN_INKBOX")}
cd "$(dirname "$0")/.."
mkdir -p target
target=$(realpath "${CARGO_TARGET_DIR:-target}")

if [[ -z $ONIT_BINARY ]]; then
    cargo build --locked --release --bin onit --features kubernetes
    ONIT_BINARY=$target/release/onit
fi
if [[ -z $STAND_IN_INKBOX ]]; then
    # It shares the cores with onit, so a debug build would slow what is measured.
    cargo build --locked --release --example stand-in-inkbox --features kubernetes
    STAND_IN_INKBOX=$target/release/examples/stand-in-inkbox
fi
venv=$target/benchmark-venv wanted=scripts/benchmark/requirements.txt
if ! cmp --silent "$wanted" "$venv/installed"; then
    python3 -m venv --clear "$venv"
    "$venv/bin/pip" install --quiet --disable-pip-version-check --requirement "$wanted"
    cp "$wanted" "$venv/installed"
fi

cd scripts
exec env -i PATH="$PATH" LANG=C.UTF-8 TMPDIR="$target" PYTHONPATH=../tests \
    ONIT_BINARY="$ONIT_BINARY" STAND_IN_INKBOX="$STAND_IN_INKBOX" \
    "$venv/bin/python" -B -m benchmark "$@"
