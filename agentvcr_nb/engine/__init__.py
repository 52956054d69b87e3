"""A run: its tape, boundary and guard. Knows no SDK and no IPython."""
