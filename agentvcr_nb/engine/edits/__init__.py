"""Applies the user's edits when their steps come."""
