"""Writes recorded values into the live variables, and takes that back afterwards."""
