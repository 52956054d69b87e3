"""Tables, queries and comparisons of runs."""
