"""One file for each HTTP client library."""
