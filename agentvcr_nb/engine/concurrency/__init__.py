"""The threads and tasks of a run: their order, and pausing them."""
