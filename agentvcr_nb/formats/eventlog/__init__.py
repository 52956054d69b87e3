"""An event log as columns, so that a million events need no object each."""
