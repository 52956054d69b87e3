"""Sees what a run touches outside the process, and stops the effects that no step owns."""
