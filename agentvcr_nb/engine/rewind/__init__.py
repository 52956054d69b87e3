"""What a replay or a fork puts back to the start of the recording, and rolls back afterwards."""
