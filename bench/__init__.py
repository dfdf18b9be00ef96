"""Runs envbuild and its peers in turn on the same loopback mirrors. docs/performance.md gives the method."""
