"""Opens what the released onit wrote with today's. `scripts/test-released.sh` runs it."""
