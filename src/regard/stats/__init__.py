"""Intervals and tests, each implemented once."""
