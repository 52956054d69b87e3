"""A shop's database as nested dicts and lists, of 5 MB as indented JSON."""

import json
import random
from typing import Any

from shell import Notebook, one_pickle

TOOLS = """
@vcr.tool
def read_global(order):
    return db["orders"][order]["status"]

@vcr.tool
def read_argument(data, order):
    return data["orders"][order]["status"]

@vcr.tool
def change_global(order, turn):
    db["orders"][order]["items"][0]["count"] += 1

@vcr.tool
def change_argument(data, order, turn):
    data["orders"][order]["items"][0]["count"] += 1
"""
CALLS = {
    "Read a global": "read_global(f'#W{turn}')",
    "Read an argument": "read_argument(db, f'#W{turn}')",
    "Change a global": "change_global(f'#W{turn * 97}', turn)",
    "Change an argument": "change_argument(db, f'#W{turn * 97}', turn)",
}


def database(scale: int) -> Any:
    dice = random.Random(0)

    def word() -> str:
        return "".join(dice.choices("aeioubdfgklmnprst", k=dice.randint(4, 9)))

    def user(number: int) -> dict[str, object]:
        return {
            "name": {"first": word().title(), "last": word().title()},
            "address": {"street": f"{dice.randint(1, 999)} {word().title()} Road", "zip": f"{number:05}"},
            "email": f"{word()}{number}@example.com",
            "orders": [f"#W{dice.randrange(6000 * scale)}" for _ in range(4)],
        }

    def order() -> dict[str, object]:
        items = [
            {"product": str(dice.randrange(10**9)), "count": 1, "price": dice.randint(100, 99999) / 100}
            for _ in range(dice.randint(1, 5))
        ]
        return {
            "user": f"user_{dice.randrange(1500 * scale)}",
            "status": dice.choice(["pending", "delivered", "cancelled"]),
            "placed": f"2024-05-{dice.randint(1, 28):02}T{dice.randint(0, 23):02}:00:00",
            "items": items,
            "payments": [{"method": f"card_{dice.randrange(10**7)}", "amount": dice.randint(1, 999)}],
        }

    made = {
        "users": {f"user_{number}": user(number) for number in range(1500 * scale)},
        "orders": {f"#W{number}": order() for number in range(6000 * scale)},
    }
    return json.loads(json.dumps(made))


def measure(scale: int) -> dict[str, float]:
    notebook = Notebook(TOOLS, db=database(scale))
    pickled = one_pickle(notebook.variables["db"])
    found = {"One `pickle.dumps`, ms": pickled, "Start of a run, ms": notebook.record("len(db)")}
    found["Start of the next, ms"] = notebook.record("len(db)")
    notebook.record("change_global('#W7', 0)")
    found["Replay of one call, ms"] = notebook.replay()
    for name, call in CALLS.items():
        first, others = notebook.calls(call)
        found[f"{name}, in pickles"] = others / pickled
    return found | {"A run's first call with it as an argument, ms": first}
