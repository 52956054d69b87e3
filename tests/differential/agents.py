"""Generates agents, and the world that they work on. All of it follows from a seed."""

import sqlite3
from contextlib import closing
from pathlib import Path

STATE = """
import collections, functools, io, itertools, pathlib, queue, sqlite3, subprocess, threading, zlib
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

policy, notes, memo = {"limit": 5}, [], {}
ids, jobs, log, local = itertools.count(), queue.Queue(), io.StringIO(), threading.local()
local.turns = 0

def effect(*what):
    with open("ledger.txt", "a") as ledger:
        ledger.write(f"{what}\\n")

def fee(amount):
    return amount % 3

def rate():
    return 2

@llm
def ask(prompt):
    return str(zlib.crc32(prompt.encode()) % 10)

class Account:
    def __init__(self, owner):
        self.owner, self.spent = owner, 0

    @tool
    def spend(self, amount):
        effect("spend", self.owner, amount)
        self.spent += amount
        return self.spent

    @tool(safe=True)
    def left(self, amount):
        return amount - self.spent

accounts = [Account("ann"), Account("bob")]
"""
READERS = {
    "read_file": "return len(pathlib.Path(f'{n % 2}.txt').read_text())",
    "read_rules": "return int(open('rules.txt').read()) + n",
    "list_files": "return len(list(pathlib.Path('out').iterdir()))",
    "count_bytes": "return int(subprocess.check_output(['wc', '-c', f'{n % 2}.txt']).split()[0])",
    "balance": (
        "with closing(sqlite3.connect('bank.db')) as db:\n"
        "        return db.execute('SELECT amount FROM balance').fetchone()[0]"
    ),
    "get_limit": "return policy['limit'] + n",
    "count_notes": "return sum(notes)",
    "price": "return n * rate() + fee(n)",
    "check": "return 10 // (n % 3)",
}
"""Each is marked safe in some agents, and not in others."""
WRITERS = {
    "write_file": "effect('write_file', n)\n    return pathlib.Path(f'{n % 2}.txt').write_text('x' * n)",
    "append_file": (
        "effect('append_file', n)\n    with open(f'{n % 2}.txt', 'a') as file:\n"
        "        return file.write('y')"
    ),
    "make_file": "effect('make_file', n)\n    return pathlib.Path('out', str(n % 3)).write_text('z')",
    "pay": (
        "effect('pay', n)\n    with closing(sqlite3.connect('bank.db')) as db, db:\n"
        "        db.execute('UPDATE balance SET amount = amount - ?', [n + fee(n)])\n    return n"
    ),
    "mail": "effect('mail', n)\n    return 6 // (n % 4)",
    "set_limit": "effect('set_limit', n)\n    policy['limit'] = n\n    return n",
    "note": "effect('note', n)\n    notes.append(n)\n    return 1",
    "check_out": "return pay(price(n) + 100)",
}
TOOLS = [*READERS, *WRITERS, "spend"]
_OWN_WORK = [
    *("notes.append(x)", "x += next(ids)", "jobs.put(x)", "x += 0 if jobs.empty() else jobs.get()"),
    *("log.write(str(x))", "x += len(log.getvalue())", "local.turns += 1; x += local.turns"),
    *("x = cached(x % 2)", "x = memo[x % 2] if x % 2 in memo else memo.setdefault(x % 2, price(x % 2))"),
]
_CACHED = "@functools.lru_cache\ndef cached(n):\n    return get_limit(n)\n"
CODE_CHANGES = ["def fee(amount):\n    return amount % 3 + 1", "def rate():\n    return 3"]
VARIABLES = (
    "repr((policy, notes, memo, ids, list(jobs.queue), log.getvalue(), local.turns, "
    "cached.cache_info().currsize, [vars(account) for account in accounts]))"
)


def set_up(rng):
    """The source of the set-up cell. It needs the decorators `llm` and `tool`."""
    marks = {name: rng.choice(["@tool", "@tool(safe=True)", "@tool(safe=True)"]) for name in READERS}
    bodies = (READERS | WRITERS).items()
    tools = [f"{marks.get(name, '@tool')}\ndef {name}(n):\n    {body}\n" for name, body in bodies]
    return "\n".join([STATE, *tools, _CACHED])


def _statement(rng, tools):
    argument = rng.choice(["x % 10", "x % 10", "policy['limit']", str(rng.randrange(10)), "1"])
    name, kind = rng.choice(tools), rng.random()
    if name == "spend":
        name = f"accounts[{rng.choice(['0', '1', 'x % 2'])}].{rng.choice(['spend', 'left'])}"
    if kind < 0.2:
        return "x = int(ask(str(seen[-2:])))"
    if kind < 0.35:
        return rng.choice(_OWN_WORK)
    if kind < 0.4:
        together = rng.choice(["price", "read_file", "get_limit", "pay"])
        return f"with ThreadPoolExecutor(2) as pool: x = sum(pool.map({together}, [x % 5, x % 5 + 5]))"
    if kind < 0.41:
        return "x += len(open('0.txt').read())"
    if kind < 0.5:
        return f"if x % 2:\n    x = {name}({argument})"
    if kind < 0.95:
        return f"try:\n    x = {name}({argument})\nexcept ZeroDivisionError:\n    x = 7"
    return f"x = {name}({argument})"


def cell(rng):
    """The source of the recorded cell. Its result is all that the agent has seen."""
    tools = rng.sample(TOOLS, rng.randint(2, 6))
    statements = [_statement(rng, tools) for _ in range(rng.randint(3, 9))]
    lines = ["seen = []", "x = int(ask(str(policy)))", *(f"{each}\nseen.append(x)" for each in statements)]
    return "\n".join([*lines, "seen"])


def make_world(folder):
    (folder / "out").mkdir(parents=True)
    for name, text in {"0.txt": "abc", "1.txt": "defgh", "rules.txt": "1", "ledger.txt": ""}.items():
        (folder / name).write_text(text)
    with closing(sqlite3.connect(folder / "bank.db")) as db, db:
        db.execute("CREATE TABLE balance AS SELECT 1000 AS amount")


def world():
    """All that the working directory holds, apart from the store."""
    files = {str(path): path.read_text() for path in [*Path().glob("*.txt"), *Path("out").iterdir()]}
    with closing(sqlite3.connect("bank.db")) as db:
        return files, db.execute("SELECT * FROM balance").fetchall()
