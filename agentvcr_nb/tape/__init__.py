"""What is stored of one run: its events, as types and as signed lines of JSON."""
