"""Steps, runs and errors as plain data."""
