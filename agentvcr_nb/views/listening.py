"""Hears a view's questions, also while a synchronous agent has the kernel's main thread.

A widget's messages wait for the main thread, so the view would freeze for as long as the agent runs.
ipykernel 7.4 first shows each message to its comm on another thread, to ask where it should go. That is
private: in a kernel without it, questions wait, and the view lives on what is pushed.
"""

from collections.abc import Callable
from typing import Any

from .live import aside

CommMessage = dict[str, Any]


def listen(
    widget: Any, hear: Callable[[CommMessage], None], is_urgent: Callable[[CommMessage], bool]
) -> None:
    """Calls `hear` once for each message: on a thread of its own if it is urgent and the kernel permits."""
    heard_early: set[str] = set()
    route = getattr(widget.comm, "_reply_subshell_for", None)

    def on_arrival(data: Any, default: Any) -> Any:
        message = data.get("content") if type(data) is dict else None
        if type(message) is dict and is_urgent(message):
            heard_early.add(message["ticket"])
            aside(hear, message)
        return route and route(data, default)

    def in_turn(_widget: Any, message: CommMessage, _buffers: Any) -> None:
        if message.get("ticket") in heard_early:
            heard_early.remove(message["ticket"])
        else:
            hear(message)

    widget.on_msg(in_turn)
    if route:
        widget.comm._reply_subshell_for = on_arrival
