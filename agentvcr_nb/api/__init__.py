"""What the front end can ask about a run. Each answer is JSON, and holds only what one view shows."""
