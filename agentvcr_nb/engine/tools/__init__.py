"""Finds the Python functions behind an agent's tools, and makes steps of their calls."""
