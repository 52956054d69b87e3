"""Answers for a reader who cannot click: the command line and the MCP server.

The widget asks many small questions. A report joins the answers to several of them, is bounded in size, has
its secrets masked, and says what to ask next. `answers.py` has the types.
"""
