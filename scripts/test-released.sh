#!/usr/bin/env bash
# Checks that today's onit keeps what each released one promised.
#
#   scripts/test-released.sh [CHECK...]      both, unless one is named
#
#   configs   Config files with every released key are taken.
#   upgrade   A journal that a released onit was killed over opens, its turns are found again,
#             and nothing is lost.
#
# Each release is built once from git, and kept under target/. RELEASED_BINARY names one to use as
# the last release, and ONIT_BINARY one to test in place of a debug build. PYTEST_ADDOPTS is passed on.
#
# Needs Linux, git with the project's history, curl, and Python 3.11 or later.
set -euo pipefail

# Oldest first, as in tests/upgrade/releases.py.
releases=(
    7a0dff50d52fc9a57bb89f791c01073661bf7de2
    254f5d88e9b7b0e64151ddc80d34e1abf040fc37
)

ONIT_BINARY=${ONIT_BINARY:+$(realpath -e "$ONIT_BINARY")}
RELEASED_BINARY=${RELEASED_BINARY:+$(realpath -e "$RELEASED_BINARY")}
cd "$(dirname "$0")/.."
mkdir -p "${CARGO_TARGET_DIR:-target}"
target=$(realpath "${CARGO_TARGET_DIR:-target}")
build=$target/released/build

# build_release COMMIT BINARY. The releases share a target folder, apart from today's: their crates
# have the names of today's, and would replace them. It starts as a copy of today's, so that only
# the dependencies that differ are compiled.
build_release() {
    if [[ ! -d $build ]]; then
        mkdir -p "$build/target/debug"
        find "$target/debug" -mindepth 1 -maxdepth 1 ! -name incremental \
            -exec cp --archive --target-directory "$build/target/debug" {} +
    fi
    # A shallow clone lacks the commit.
    git cat-file -e "$1" 2>/dev/null || git fetch --quiet --depth 1 origin "$1"
    rm -rf "$build/source"
    mkdir "$build/source"
    # Files get the present time, so that cargo takes nothing stale for fresh.
    git archive "$1" | tar --extract --touch --directory "$build/source"
    # With an example, cargo chooses the features that today's dependencies were built with.
    CARGO_INCREMENTAL=0 cargo build --locked --bin onit --example stand-in-inkbox \
        --config profile.dev.debug=false \
        --manifest-path "$build/source/Cargo.toml" --target-dir "$build/target"
    mv "$build/target/debug/onit" "$2"
}

(($#)) || set -- configs upgrade
folders=()
for check in "$@"; do
    case $check in
        configs) folders+=(released) ;;
        upgrade) folders+=(upgrade) ;;
        *)
            echo "$check: the checks are configs and upgrade" >&2
            exit 2
            ;;
    esac
done

if [[ -z $ONIT_BINARY ]]; then
    cargo build --locked --bin onit --example stand-in-inkbox
    ONIT_BINARY=$target/debug/onit
else
    cargo build --locked --example stand-in-inkbox
fi
binaries=(ONIT_BINARY="$ONIT_BINARY" STAND_IN_INKBOX="$target/debug/examples/stand-in-inkbox")

rm -rf "$build"
for commit in "${releases[@]}"; do
    binary=$target/released/onit-$commit
    [[ $commit != "${releases[-1]}" ]] || binary=${RELEASED_BINARY:-$binary}
    [[ -x $binary ]] || build_release "$commit" "$binary"
    binaries+=("RELEASED_${commit:0:7}=$binary")
done
rm -rf "$build"

venv=$target/released/venv wanted=tests/upgrade/requirements.txt
if ! cmp --silent "$wanted" "$venv/installed"; then
    python3 -m venv --clear "$venv"
    "$venv/bin/pip" install --quiet --disable-pip-version-check --requirement "$wanted"
    cp "$wanted" "$venv/installed"
fi

# An empty environment keeps out proxies, and settings meant for an onit of yours.
exec env -i --chdir tests PATH="$PATH" LANG=C.UTF-8 PYTEST_ADDOPTS="${PYTEST_ADDOPTS:-}" "${binaries[@]}" \
    "$venv/bin/python" -B -m pytest -p no:cacheprovider --tb=short "${folders[@]}"
