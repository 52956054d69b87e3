"""Recorded runs: finding them, reading them, and running them again."""
