"""One adapter for each agent framework."""
