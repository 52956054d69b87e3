"""The agent's variables: reading them, storing them, following their changes, and putting them back."""
