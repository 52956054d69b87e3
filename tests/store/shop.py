"""An agent with no SDK, which pays into the ledger and makes as much text as a test wants."""

import hashlib
import threading

import agentvcr_nb as vcr

_world = threading.Event()  # a live handle, so no part of the state
meanwhile = _world.meanwhile = {}
"""Order -> what happens to the world before it is paid, in `eventful`."""


def prose(seed, size):
    return hashlib.shake_128(ascii(seed).encode()).hexdigest(size // 2)


@vcr.tool(safe=True)
def read(page, size):
    return f"Page {page} of the catalogue: {prose(page, size)}"


@vcr.tool
def pay(order, amount):
    with open("ledger.txt", "a") as ledger:
        ledger.write(f"{order} {amount}\n")
    return {"paid": amount, "receipt": prose(order, 200)}


@vcr.track
def checkout(orders=1, amount=10, size=200, shelf="a"):
    pages = []
    for order in range(orders):
        pages.append(read(f"{shelf}{order}", size))
        pages.append(pay(order, amount))
    return len(pages)


@vcr.track
def browse(shelf="a", size=200):
    return len(read(shelf, size))


@vcr.tool(safe=True)
def wait(order):
    _world.meanwhile.pop(order, bool)()


@vcr.track
def eventful(orders=3):
    for order in range(orders):
        wait(order)
        pay(order, 10)
    return "done"
