"""Ways to get between an agent and a function, all of which can be taken back."""
