"""The released config keys. `scripts/test-released.sh` runs it."""
