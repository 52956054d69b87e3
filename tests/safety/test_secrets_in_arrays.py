"""A secret stays off the disk however an array packs its texts."""

import os
import subprocess
import sys

import pytest

import agentvcr_nb as vcr
from agentvcr_nb.session import session

TOKEN, WORD = "ghp_" + "a1B2c3D4e5F6" * 3, "Zq81hf02jd93kfl1aa"
SETUP = """
import numpy as np, pandas as pd, polars as pl, pyarrow as pa

@vcr.tool(safe=True)
def login(password=None):
    pass

def rows(count):
    return ["first row", open("secret").read(), *(f"row {n}" for n in range(count))]
"""
HOLDERS = [
    "np.array({})",
    "np.array([(row, 1) for row in {}], dtype='U50,i4')",
    "pd.DataFrame(dict(n=1), index={})",
    "pd.Series({}).unique()",
    "pa.table(dict(c=[[row] for row in {}]))",
    "pl.DataFrame(dict(c={}))",
]
_READ = """
import pickle, sys, agentvcr_nb as vcr
sys.stdout.buffer.write(pickle.dumps(dict(vcr.load(sys.argv[1]).state_at(0))["data"]))
"""


def is_readable(secret, run):
    """By a process that has never had it."""
    environment = {name: value for name, value in os.environ.items() if value != secret}
    data = subprocess.check_output([sys.executable, "-c", _READ, run], env=environment)
    return secret.encode() in data or secret.encode("utf-32-le") in data


@pytest.mark.parametrize("count", [3, 20_000])
@pytest.mark.parametrize("holder", HOLDERS)
def test_a_token_is_masked_and_the_run_still_replays_after_a_restart(shell, folder, holder, count):
    (folder / "secret").write_text(TOKEN)
    shell.run(f"{SETUP}data = {holder.format(f'rows({count})')}")
    run = shell.record("login()\nlen(data)").id
    assert not is_readable(TOKEN, run)
    session.reset()
    assert vcr.load(run).replay().result == count + 2


def test_what_is_no_secret_is_readable(shell, folder):
    (folder / "secret").write_text(WORD)
    shell.run(f"{SETUP}data = np.array(rows(3))")
    assert is_readable(WORD, shell.record("login()\nlen(data)").id)


@pytest.mark.parametrize("known", ["in the environment", "late", "by a pattern"])
def test_a_secret_in_the_wide_texts_of_numpy(shell, folder, monkeypatch, known):
    (folder / "secret").write_text(WORD)
    if known == "in the environment":
        monkeypatch.setenv("SHOP_API_KEY", WORD)
    if known == "by a pattern":
        vcr.configure(secret_patterns=[r"Zq\d\w+"])
    shell.run(f"{SETUP}data = np.array(rows(3))")
    given = "open('secret').read()" if known == "late" else ""
    assert not is_readable(WORD, shell.record(f"login({given})\nlen(data)").id)


def test_a_secret_across_two_chunks_that_is_named_late(shell, folder):
    (folder / "secret").write_text(WORD)
    shell.run(f"{SETUP}data = pa.array([' ' * 65_526 + open('secret').read() + ' ' * 90_000]).to_pandas()")
    trace = shell.record("login(open('secret').read())\ndata[0].strip() == open('secret').read()")
    trace.save("run.avcr")
    assert not is_readable(WORD, trace.id) and not is_readable(WORD, "run.avcr")
    assert trace.replay().result is True
