"""Serves the recorded steps before the fork point, and reports where the agent leaves them."""
