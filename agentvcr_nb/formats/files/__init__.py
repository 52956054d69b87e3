"""From a path to JSON values, however the file was saved."""
