"""A refund service on disk, with a fault in one helper, and the ways in which a user gets at it."""

import json
import subprocess
import sys

from tests.notebooks import KEY, REFUND_AGENT

COMMAND = [sys.executable, "-m", "agentvcr_nb.cli"]

FAULT, FIX = 'price.split(",")[0]   ', 'price.replace(",", "")'
"""They are equally long."""
_SHOP = """
import agentvcr_nb as vcr

PRICES = {str(n): f"1,{n}00" if n % 3 == 0 else f"{n}0" for n in range(1, 10)}

def parse(price):
    return int(price.split(",")[0]   )

@vcr.tool(safe=True)
def lookup_order(order_id):
    return {"order_id": order_id, "amount": parse(PRICES[order_id])}

DISPATCH["lookup_order"] = lookup_order

@vcr.track
def handle(order, due):
    print("Handling \\x1b[2J", order)
    return run_agent(f"Refund order {order}")

if __name__ == "__main__":
    import shop

    for order, price in PRICES.items():
        shop.handle(order, int(price.replace(",", "")))
"""
IS_RIGHT = "result == f'Refunded {due}'"
STUB = "{'refunded': amount}"


def write(folder, server):
    """Orders 3, 6 and 9 are refunded 1 in place of 1,300 and so on."""
    agent = REFUND_AGENT.replace("500", "5000")
    (folder / "shop.py").write_text(f"URL, KEY = {server.url!r}, {KEY!r}\n{agent}{_SHOP}")


def record(folder, server):
    write(folder, server)
    subprocess.run([sys.executable, "shop.py"], cwd=folder, check=True, capture_output=True)


def edit(file, old, new):
    assert old in file.read_text()
    file.write_text(file.read_text().replace(old, new))


def agentvcr(*words, code=0):
    """The command in a process of its own. With `--json`, what it printed as data."""
    done = subprocess.run([*COMMAND, *words], capture_output=True, text=True, stdin=subprocess.DEVNULL)
    assert done.returncode == code, done.stdout + done.stderr
    return json.loads(done.stdout) if "--json" in words else done.stdout + done.stderr
