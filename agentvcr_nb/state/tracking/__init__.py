"""Finds the variables that belong to an agent, and what has changed in them."""
