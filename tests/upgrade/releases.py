"""The binaries that `scripts/test-released.sh` provides."""

import os

import pytest

TODAY = os.environ["ONIT_BINARY"]
# By commit, oldest first.
RELEASES = {commit: os.environ[f"RELEASED_{commit}"] for commit in ("7a0dff5", "254f5d8")}


def since(first: str) -> pytest.MarkDecorator:
    """Runs a test with that release and each later one, in place of all."""
    commits = list(RELEASES)
    return pytest.mark.parametrize("release", commits[commits.index(first) :])
