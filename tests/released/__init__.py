"""Each release's config keys, in a folder named by its commit. `scripts/test-released.sh` runs it.

A release adds files with the keys that are new, and no key is ever removed.
"""
