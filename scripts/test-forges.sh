#!/usr/bin/env bash
# Runs onit against a real Gitea, and against a stand-in GitHub that is held to GitHub's own description of its API.
#
#   scripts/test-forges.sh [pytest arguments]      for example: -k gitea
#
# It runs as test-agents.sh does, and needs the same. It also needs micromamba, or gitea on the PATH.
set -euo pipefail

description=@octokit/openapi@24.0.0
cache=$("$(dirname "$0")/install-agents.sh")

if [[ ! -x $cache/bin/gitea ]]; then
    gitea=$(type -P gitea) || {
        micromamba create --quiet --yes --prefix "$cache/gitea" --channel conda-forge gitea=1.25.5
        gitea=$cache/gitea/bin/gitea
    }
    ln -sf "$gitea" "$cache/bin"
fi
if [[ ! -f $cache/github/${description#*/} ]]; then
    npm install --prefix "$cache/github" --no-audit --no-fund --loglevel error "$description"
    touch "$cache/github/${description#*/}"
fi

SUITE=forges exec "$(dirname "$0")/test-agents.sh" "$@"
