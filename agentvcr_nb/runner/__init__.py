"""Turns a request to record, replay, fork or resume into a program and a plan, and starts it."""
