"""`step.retry`: sends one model step again."""
