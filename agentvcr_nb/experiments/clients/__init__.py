"""Copies SDK clients to a worker, which then sends what the kernel would, to the same place."""
