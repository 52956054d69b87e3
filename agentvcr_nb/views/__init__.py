"""Widgets and figures."""
