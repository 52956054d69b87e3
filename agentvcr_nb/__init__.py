"""A time-travel debugger for LLM agents that lives in Jupyter."""
