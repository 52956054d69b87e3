"""One adapter for each library that keeps an agent's memory."""
