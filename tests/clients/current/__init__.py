"""Tests that need version 1 of the SDK."""
