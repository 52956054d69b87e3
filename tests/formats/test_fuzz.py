"""Damaged files, from a fixed seed. Only a `VCRError` may come out. AGENTVCR_FUZZ sets how many."""

import json
import os
import random

import pytest

from agentvcr_nb import formats
from agentvcr_nb.analysis.query import Query
from agentvcr_nb.analysis.tables import table
from agentvcr_nb.errors import VCRError
from agentvcr_nb.formats.reading import ReaderFailed
from tests.formats import samples as s

ROUNDS = int(os.environ.get("AGENTVCR_FUZZ", 40))
ODD = [
    None,
    True,
    0,
    -1,
    1.5,
    1e308,
    10**30,
    10**400,
    float("nan"),
    "",
    "x",
    "²",
    "\ud83d",
    "{",
    "[[]]",
    "{'a': b}",
]
ODD += [
    [],
    [None],
    [[]],
    ["a", "b"],
    [{}],
    {},
    {"": {}},
    {"type": []},
    {"role": "tool"},
    {"lc": 1},
    "state_change",
]


def containers(value):
    if isinstance(value, dict | list) and value:
        yield value
        for held in value.values() if isinstance(value, dict) else value:
            yield from containers(held)


def damage(value, chance):
    holders = list(containers(value))
    if not holders:
        return
    holder, other = chance.choice(holders), chance.choice(holders)
    key, other_key = (
        chance.choice(list(h) if isinstance(h, dict) else range(len(h))) for h in (holder, other)
    )
    old, roll = holder[key], chance.random()
    if isinstance(old, str) and old[:2] in ('{"', "[{") and roll < 0.7:
        damage(inner := json.loads(old), chance)
        holder[key] = json.dumps(inner)
    elif roll < 0.15:
        del holder[key]
    elif roll < 0.3 and isinstance(holder, dict):
        holder[str(other_key)] = json.loads(json.dumps(other[other_key]))
    else:
        holder[key] = json.loads(json.dumps(other[other_key] if roll < 0.5 else chance.choice(ODD)))


def use(path, ending):
    run = formats.read(path)
    if ending == "csv":
        assert all(each.id and each.status for each in formats.read_each(path))
    assert all(repr(step) and (step.parent is None or step.parent < step.index) for step in run)
    for name in ("steps", "messages", "changes"):
        table(run, name)
    Query(run).where(name="lookup", order=None).search("order")
    assert run.duration_s is None or run.duration_s >= 0
    formats.export(run, path.with_name(f"out.{ending}"))


@pytest.mark.filterwarnings("ignore::agentvcr_nb.errors.VCRWarning")
@pytest.mark.parametrize("sample", [*s.ALL, "jsonl", "otlp.jsonl"])
def test_damage_gives_a_run_or_an_error_of_ours(tmp_path, sample):
    if isinstance(sample, str):
        path = formats.export(formats.read(s.saved(tmp_path, s.otlp)), tmp_path / f"own.{sample}")
        clean = json.dumps([json.loads(line) for line in path.read_text().splitlines()])
    else:
        path, clean = s.saved(tmp_path, sample), json.dumps(sample())
    opened = 0
    for seed in range(ROUNDS):
        chance, value = random.Random(f"{path.name} {seed}"), json.loads(clean)
        for _ in range(chance.randint(1, 6)):
            damage(value, chance)
        data = bytearray(s.save(path, value).read_bytes())
        if data and chance.random() < 0.2:
            at = chance.randrange(len(data))
            data[at : at + chance.choice([1, 5, 10**6])] = chance.randbytes(chance.randrange(3))
            path.write_bytes(data)
        try:
            use(
                path,
                chance.choice(
                    ["jsonl", "otlp.json", "csv", "parquet", "chrome.json", "folded", "chat.jsonl"]
                ),
            )
            opened += 1
        except VCRError as error:
            assert not isinstance(error, ReaderFailed)
    assert opened > ROUNDS // 10
