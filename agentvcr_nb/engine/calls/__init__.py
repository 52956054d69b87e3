"""The way of one call through a run: it is admitted, and then served or made."""
