"""What a live value is, and what it holds. Nothing here runs the value's own code."""
