"""Runs in the environment's own Python, which may be as old as 3.8, as the package envbuild_live."""
