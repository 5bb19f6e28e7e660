"""Checks that a submitted job must pass before the scheduler sees it."""
