"""Stops the effects that no step owns."""
