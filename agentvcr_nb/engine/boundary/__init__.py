"""Decides what may happen to a call from the fork point on."""
