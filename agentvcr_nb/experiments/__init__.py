"""Experiments made of many forks: sweeps, and the search for the step to blame."""
