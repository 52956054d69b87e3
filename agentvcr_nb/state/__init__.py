"""Snapshot, restore, paths, edits and redaction."""
