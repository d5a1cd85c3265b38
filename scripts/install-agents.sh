#!/usr/bin/env bash
# Installs the agents that the tests run, once, and prints the folder that they are in.
set -euo pipefail

node_packages=(@anthropic-ai/claude-code@2.1.358 @openai/codex@0.177.3)
python_packages=('hermes-agent[acp,mcp]==0.19.0' pytest==8.4.2)
cache=${XDG_CACHE_HOME:-$HOME/.cache}/onit-agents

install_agents() {
    local wanted="${node_packages[*]} ${python_packages[*]}"
    [[ -f $cache/installed && $(<"$cache/installed") == "$wanted" ]] && return
    echo "Installing $wanted into $cache" >&2
    rm -rf "${cache:?}"/{installed,node,venv,bin}
    npm install --prefix "$cache/node" --no-audit --no-fund --loglevel error "${node_packages[@]}"
    python3 -m venv "$cache/venv"
    "$cache/venv/bin/pip" install --quiet --disable-pip-version-check "${python_packages[@]}"
    mkdir "$cache/bin"
    ln -s "$cache"/node/node_modules/.bin/{claude,codex} "$cache/venv/bin/hermes" "$cache/bin"
    echo "$wanted" >"$cache/installed"
}

mkdir -p "$cache"
{
    flock 9
    install_agents >&2
} 9>"$cache/lock"

echo "$cache"
