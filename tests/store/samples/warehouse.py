"""A run with what format 2 added: large values, files, fields, notes and scores."""

from pathlib import Path

SETUP = """
import base64
import numpy as np

orders = {f"order {n}": {"items": [n % 7], "paid": False} for n in range(600)}
stock = np.arange(40_000) % 5
vectors = [[n / 4 for n in range(400)], [0.5] * 400]

@vcr.tool
def ship(orders, name):
    orders[name]["paid"] = True
    stock[30_000] -= 1
    with open("ledger.txt", "a") as ledger:
        ledger.write(f"ship {name}\\n")
    return "data:image/png;base64," + base64.b64encode(bytes(range(256)) * 20).decode()

@vcr.tool
def label(text):
    with open("labels/1.txt", "w") as file:
        file.write(text)
"""
CELL = 'vcr.meta(depot="north")\nphoto = ship(orders, "order 5")\nlabel("Sent")\nvectors[0][2], len(photo)'


def prepare(shell):
    Path("labels").mkdir()
    Path("labels", "1.txt").write_text("Blank")
    shell.run(SETUP)


def record(shell):
    prepare(shell)
    shell.run(f"%%record shipped --quiet --files labels\n{CELL}")
    shell["shipped"].note("It went out late.", step=0)
    shell["shipped"].score("speed", 0.25)
