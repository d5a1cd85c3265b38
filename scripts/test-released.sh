#!/usr/bin/env bash
# Checks that today's onit keeps what the released one promised.
#
#   scripts/test-released.sh [CHECK...]      all three, unless some are named
#
#   gateway   The released actors/tests/gateway passes, unchanged, against today's crate.
#   configs   Config files with every released key are taken.
#   upgrade   A journal that the released onit was killed over opens, and nothing is lost.
#
# The released onit is built once from git, and kept under target/. RELEASED_BINARY names one to
# use instead, and ONIT_BINARY one to test in place of a debug build. PYTEST_ADDOPTS is passed on.
#
# Needs Linux, git with the project's history, and Python 3.11 or later.
set -euo pipefail

released=7a0dff50d52fc9a57bb89f791c01073661bf7de2

ONIT_BINARY=${ONIT_BINARY:+$(realpath -e "$ONIT_BINARY")}
RELEASED_BINARY=${RELEASED_BINARY:+$(realpath -e "$RELEASED_BINARY")}
cd "$(dirname "$0")/.."
mkdir -p "${CARGO_TARGET_DIR:-target}"
target=$(realpath "${CARGO_TARGET_DIR:-target}")

# unpack TREE FOLDER. Files get the present time, so that cargo takes nothing stale for fresh.
unpack() {
    # A shallow clone lacks the commit.
    git cat-file -e "$released" 2>/dev/null || git fetch --quiet --depth 1 origin "$released"
    rm -rf "$2"
    mkdir -p "$2"
    git archive "$1" | tar --extract --touch --directory "$2"
}

# As a test of today's crate, it shares every dependency that is built already.
test_gateway() (
    copy=actors/tests/released_gateway
    trap 'rm -rf "$copy"' EXIT
    unpack "$released:actors/tests/gateway" "$copy"
    echo '*' >"$copy/.gitignore"
    # With --package, cargo would choose other features and build the dependencies again.
    cargo test --locked --test released_gateway
)

# In a target folder of its own: its crates have the names of today's, and would replace them.
build_released() {
    local build=$target/released/build
    RELEASED_BINARY=$target/released/onit-$released
    [[ ! -x $RELEASED_BINARY ]] || return 0
    unpack "$released" "$build"
    cargo build --locked --bin onit --manifest-path "$build/Cargo.toml" --target-dir "$build/target"
    mv "$build/target/debug/onit" "$RELEASED_BINARY"
    rm -rf "$build"
}

# test_with_both FOLDER runs a folder of tests/ with the two binaries.
test_with_both() {
    local venv=$target/released/venv wanted=tests/upgrade/requirements.txt
    [[ -n $RELEASED_BINARY ]] || build_released
    if [[ -z $ONIT_BINARY ]]; then
        cargo build --locked --bin onit
        ONIT_BINARY=$target/debug/onit
    fi
    if ! cmp --silent "$wanted" "$venv/installed"; then
        python3 -m venv --clear "$venv"
        "$venv/bin/pip" install --quiet --disable-pip-version-check --requirement "$wanted"
        cp "$wanted" "$venv/installed"
    fi
    # An empty environment keeps out proxies, and settings meant for an onit of yours.
    env -i --chdir tests PATH="$PATH" LANG=C.UTF-8 PYTEST_ADDOPTS="${PYTEST_ADDOPTS:-}" \
        ONIT_BINARY="$ONIT_BINARY" RELEASED_BINARY="$RELEASED_BINARY" \
        "$venv/bin/python" -B -m pytest -p no:cacheprovider --tb=short "$1"
}

(($#)) || set -- gateway configs upgrade
for check in "$@"; do
    case $check in
        gateway) test_gateway ;;
        configs) test_with_both released ;;
        upgrade) test_with_both upgrade ;;
        *)
            echo "$check: the checks are gateway, configs and upgrade" >&2
            exit 2
            ;;
    esac
done
