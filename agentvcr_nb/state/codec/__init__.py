"""Turns live values into nodes that can be stored, and nodes back into values."""
