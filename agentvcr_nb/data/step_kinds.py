"""The kinds of step. These names are stored."""

MODEL, TOOL, MEMORY, HTTP, AGENT, MESSAGE = (
    "llm_call",
    "tool_call",
    "memory_call",
    "http_call",
    "agent",
    "message",
)
