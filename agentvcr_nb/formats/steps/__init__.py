"""From what a reader finds to the steps and state of a run."""
