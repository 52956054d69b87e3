"""What calls touch outside the process, and what that means for a fork."""
