"""A tracked service with no SDK, whose runs have fields."""

import threading

import agentvcr_nb as vcr

_world = threading.Event()  # a live handle, so no part of the state
meanwhile = _world.meanwhile = {}
"""User -> what happens while their request is looked up."""


@vcr.tool(safe=True)
def look_up(user):
    vcr.meta(tier="gold" if user == "alice" else "basic")
    _world.meanwhile.pop(user, bool)()
    return 120


@vcr.tool
def refund(amount):
    return amount


@vcr.track
def handle(user, text="Refund me", limit=500):
    vcr.meta(channel="mail")
    amount = refund(min(look_up(user), limit))
    if user == "mallory":
        raise ValueError("no such customer")
    if amount > 100:
        vcr.meta(large=True)
    return f"Refunded {amount}"


@vcr.track
def echo(value=None, **more):
    return value
