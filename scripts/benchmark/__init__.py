"""onit's benchmark. `scripts/benchmark.sh` runs it."""
