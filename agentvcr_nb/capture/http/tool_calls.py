"""Tells the tool finder which tools a reply asks for."""

from ...engine.call import Outcome
from ...engine.calls.ticket import Ticket
from ...engine.tools.finder import finder_of
from .calls import ModelCall


def note_tool_calls(ticket: Ticket, outcome: Outcome) -> None:
    if isinstance(ticket.call, ModelCall) and isinstance(outcome.value, dict):
        finder_of(ticket.run).asked(
            call["name"] for call in ticket.call.provider.read(outcome.value).tool_calls
        )
