"""Drives the local agent with the replies and tool results of another tool's trace."""
