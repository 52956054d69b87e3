"""Writes a run's events as they happen."""
