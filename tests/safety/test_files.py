"""Whatever an `.avcr` file holds, only a `VCRError` comes out. FUZZ_CASES makes the seeded runs longer."""

import contextlib
import json
import os
import random
import tracemalloc
import zipfile
from pathlib import Path

import pytest

import agentvcr_nb as vcr
from agentvcr_nb.tape import blobs
from tests.store.elsewhere import members, write_members

SAMPLE = Path(__file__).parents[1] / "store/samples/1/plain.avcr"
CASES = int(os.environ.get("FUZZ_CASES", 60))
ODD = [
    None,
    True,
    -1,
    0,
    1,
    7,
    10**30,
    1e308,
    float("nan"),
    "",
    "x",
    "§",
    "\udc80",
    [],
    [1],
    [[]],
    ["x", 1],
    {},
]


def look_at(file):
    """Returns whether it opened."""
    try:
        trace = vcr.load(file)
    except vcr.VCRError:
        return False
    looks = [
        lambda: (repr(trace), trace.result, trace.edits, trace.blocked, trace.divergence, trace.warnings),
        lambda: [(s.input, s.output, s.data, s.messages, s.text, s.tool_calls, s.preview) for s in trace],
        lambda: (trace.state_at(0), trace.state_at(len(trace)), trace.to_df("changes")),
        lambda: (trace.df, trace.masked(), repr(trace.summary()), trace.diff(vcr.load(SAMPLE))),
        lambda: (trace.save("copy.avcr"), trace.export("copy.avcr", mask=str.upper)),
        trace.replay,
    ]
    for look in looks:
        with contextlib.suppress(vcr.VCRError):
            look()
    return True


def mutated(value, chance):
    """With one part of it changed or taken out."""
    places, todo = [], [holder := [value]]
    while todo:
        found = todo.pop()
        for key in list(found) if type(found) is dict else range(len(found)):
            places.append((found, key))
            todo += [found[key]] if type(found[key]) in (dict, list) else []
    found, key = chance.choice(places)
    if found is not holder and chance.random() < 0.25:
        del found[key]
    else:
        found[key] = chance.choice(ODD)
    return holder[0]


def with_segment(contents, part, change):
    """A well-formed file, in which the main run's heads (0), bodies (1) or deltas (2) are changed."""
    index, pack, texts = json.loads(contents["index.json"]), contents["packs/0"], {}
    for size in index["packs"][0]:
        texts[blobs.reference(pack[:size])], pack = pack[:size], pack[size:]
    event = index["runs"][0]["events"][0]
    row = event[1].split("\n")
    data = blobs.to_bytes("\n".join(change(blobs.to_text(texts[row[1 + part]]).split("\n"))))
    row[1 + part] = blobs.reference(data)
    event[1] = "\n".join(row)
    index["packs"].append([len(data)])
    return {**contents, "index.json": json.dumps(index), "packs/1": data}


def test_damaged_bytes(folder):
    whole, opened = SAMPLE.read_bytes(), 0
    for seed in range(CASES * 5):
        chance, data = random.Random(seed), bytearray(whole)
        at = chance.choice(
            [chance.randrange(len(data)), chance.randrange(80), len(data) - chance.randrange(1, 200)]
        )
        data[at : at + chance.choice([1, 1, 1, 4, len(data)])] = chance.randbytes(
            chance.choice([1, 1, 1, 4, 0])
        )
        Path("fuzz.avcr").write_bytes(data)
        with contextlib.suppress(vcr.VCRError):
            opened += vcr.load("fuzz.avcr")[0].kind == "llm_call"
    assert 0 < opened < CASES * 5


@pytest.mark.parametrize("member", ["agentvcr.json", "index.json"])
def test_a_nonsensical_index(folder, member):
    contents, opened = members(SAMPLE), 0
    for seed in range(CASES):
        changed = mutated(json.loads(contents[member]), random.Random(seed))
        write_members("fuzz.avcr", {**contents, member: json.dumps(changed)})
        opened += look_at("fuzz.avcr")
    assert opened < CASES


@pytest.mark.parametrize("part", range(3), ids=["heads", "bodies", "deltas"])
def test_nonsensical_events(folder, part):
    def change(lines):
        at = chance.choice([at for at, line in enumerate(lines) if line])
        lines[at] = json.dumps(mutated(json.loads(lines[at]), chance), ensure_ascii=False)
        return lines

    opened = 0
    for seed in range(CASES):
        chance = random.Random(seed)
        write_members("fuzz.avcr", with_segment(members(SAMPLE), part, change))
        opened += look_at("fuzz.avcr")
    assert opened


@pytest.mark.parametrize("part", range(3))
def test_nesting_without_end(folder, part):
    write_members("deep.avcr", with_segment(members(SAMPLE), part, lambda lines: ["[" * 10**5] * len(lines)))
    with pytest.raises(vcr.VCRError, match="damaged"):
        trace = vcr.load("deep.avcr")
        trace[0].input, trace.state_at(0)


@pytest.mark.parametrize(
    ("member", "declared", "message"),
    [
        ("agentvcr.json", None, "over its limit"),
        ("index.json", None, "over its limit"),
        ("packs/0", None, "over its limit"),
        ("packs/0", [[2**40]], "max_file_bytes"),
        ("packs/0", [[2**29]], "over the limit"),
    ],
)
def test_a_file_that_unpacks_to_too_much_is_refused_without_unpacking_it(folder, member, declared, message):
    contents = members(SAMPLE)
    if declared:
        contents["index.json"] = json.dumps({**json.loads(contents["index.json"]), "packs": declared})
    write_members("bomb.avcr", {**contents, member: b" " * 2**25 + b" " * 100})
    vcr.load(SAMPLE)
    tracemalloc.start()
    try:
        with pytest.raises(vcr.VCRError, match=message):
            vcr.load("bomb.avcr")
        assert tracemalloc.get_traced_memory()[1] < 2**22
    finally:
        tracemalloc.stop()


def test_a_list_of_members_without_end_is_refused(folder):
    with zipfile.ZipFile("many.avcr", "w") as file:
        for number in range(200):
            file.writestr(f"{number}{'x' * 60_000}", b"")
    with pytest.raises(vcr.VCRError, match="too many members"):
        vcr.load("many.avcr")


def test_the_size_limit_can_be_set(folder):
    vcr.configure(max_file_bytes=1000)
    with pytest.raises(vcr.VCRError, match="limit of 1,000 bytes"):
        vcr.load(SAMPLE)


def test_a_newer_file_is_refused_and_left_untouched(folder):
    write_members("new.avcr", {"agentvcr.json": '{"format": 99}', "anything": "else"})
    before = Path("new.avcr").read_bytes()
    with pytest.raises(vcr.VCRError, match=r"format version 99.*Upgrade"):
        vcr.load("new.avcr")
    assert Path("new.avcr").read_bytes() == before


@pytest.mark.parametrize("ref", ["", "a\0b", "\udc80", "x" * 5000, "~nobody-at-all/x", 3])
def test_a_reference_that_names_nothing(folder, ref):
    with pytest.raises(vcr.VCRError):
        vcr.load(ref)
