"""Runs the user's code for a request: in this process, after a notebook's set-up cells, or in its kernel."""
