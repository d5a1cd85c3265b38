"""What the tests of the real agents stand on. `conftest.py` hands it out as fixtures."""
