"""A replay and a diff agree on what is only a fresh id or time."""

import itertools
import uuid
from datetime import UTC, datetime, timedelta

import pytest

NOW = datetime.now(UTC)
FRESH = {
    "uuid": (str(uuid.UUID(int=2**100)), str(uuid.UUID(int=2**101))),
    "UUID": (uuid.UUID(int=2**100), uuid.UUID(int=2**101)),
    "call id": ("call_9XkT2mPq7RsVw4YzAb3C", "call_1aB2cD3eF4gH5iJ6kL7m"),
    "span id": ("span 00f067aa0ba902b7", "span 53995c3f42cd8ad8"),
    "elapsed_ms": (120, 135),
    "duration": (0.51234, 0.49876),
}
REAL = {
    "account": ("123456789012", "210987654321"),
    "meeting": ("2031-05-06T10:00", "2031-05-07T10:00"),
    "due": (NOW + timedelta(hours=3), NOW + timedelta(hours=5)),
    "duration": (30, 60),
    "timeout": (0.51234, 0.49876),
    "created_at": (1_600_000_000, 1_700_000_000),
}
CASES = [(name, pair, True) for name, pair in FRESH.items()] + [
    (name, pair, False) for name, pair in REAL.items()
]


def agree(bank, name, pair):
    """Whether a replay arrives and a diff is empty, where a library gives one value and then the other."""
    bank.ip.user_ns["library"] = itertools.cycle(pair)  # it is live, so it is not rewound
    bank.run("@vcr.tool(safe=True)\ndef show(value):\n    pass")
    first = bank.record(f"show({{{name!r}: next(library)}})")
    second = bank.record(f"show({{{name!r}: next(library)}})")
    result = bank.record(f"{{{name!r}: next(library)}}")
    return result.replay().status == "ok", first.diff(second).first is None


@pytest.mark.parametrize(("name", "pair", "is_fresh"), CASES, ids=[f"{case[0]} {case[2]}" for case in CASES])
def test_ids_and_stopwatches_are_fresh_and_look_alikes_are_not(bank, name, pair, is_fresh):
    assert agree(bank, name, pair) == (is_fresh, is_fresh)


@pytest.mark.parametrize("spelled", [lambda when: when, datetime.isoformat, datetime.timestamp])
def test_a_time_within_the_run_is_fresh(bank, spelled):
    now = datetime.now(UTC)
    assert agree(bank, "at", (spelled(now), spelled(now + timedelta(seconds=1)))) == (True, True)
