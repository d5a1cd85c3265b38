"""What the tests of real clients stand on. It needs neither SDK, so both suites can use it."""
