"""Hears a view's questions, also while a synchronous agent has the kernel's main thread.

A widget's messages wait for the main thread, so the view would freeze for as long as the agent runs.
ipykernel 7.4 first shows each message to its comm on another thread, to ask where it should go. That is
private: in a kernel without it, questions wait, and the view lives on what is pushed.
"""

from collections.abc import Callable

from anywidget import AnyWidget

from .live import start_thread
from .messages import ticket_of


def listen(widget: AnyWidget, hear: Callable[[object], None], is_urgent: Callable[[object], bool]) -> None:
    """Calls `hear` once for each message: on a thread of its own if it is urgent and the kernel permits."""
    heard_early: set[str] = set()

    def in_turn(_widget: object, message: object, _buffers: object) -> None:
        ticket = ticket_of(message)
        if ticket in heard_early:
            heard_early.remove(ticket)
        else:
            hear(message)

    widget.on_msg(in_turn)
    route = getattr(widget.comm, "_reply_subshell_for", None)
    if route is None:
        return

    def on_arrival(data: object, default: object) -> object:
        message = data.get("content") if type(data) is dict else None
        if is_urgent(message):
            heard_early.add(ticket_of(message))
            start_thread(hear, message)
        return route(data, default)

    widget.comm._reply_subshell_for = on_arrival
