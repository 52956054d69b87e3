"""Validation and masking follow from the types of the events."""

import json
import typing

import msgspec
import pytest
from msgspec.structs import replace

import agentvcr_nb as vcr
from agentvcr_nb.tape import bodies, events, heads, masking, signing
from agentvcr_nb.tape.encoder import EventEncoder
from agentvcr_nb.tape.event_lines import EventLines
from agentvcr_nb.tape.fields import CallKey, Masking, Record, Shortened, Verbatim, fields_of

SECRET = "sk-" + "a1" * 20
START = events.StartEvent(index=0, time=1.0, kind="tool_call", name="pay", key="0123456789abcdef0123")


def test_a_field_is_masked_unless_its_type_says_otherwise():
    class New(Record):
        plain: str
        listed: list[str]
        anything: typing.Any
        ours: Verbatim | None
        choice: typing.Literal["a", "b"]
        mixed: list[tuple[Verbatim, str]]
        cut: Shortened
        key: CallKey

    assert {field.name: field.masking.name for field in fields_of(New)} == {
        **dict.fromkeys(["plain", "listed", "anything", "mixed"], "TEXT"),
        **{"ours": "NEVER", "choice": "NEVER", "cut": "SHORTENED", "key": "CALL_KEY"},
    }


@pytest.mark.parametrize("cls", typing.get_args(events.AnyEvent), ids=lambda cls: cls.__name__)
def test_no_field_of_a_head_has_users_text_that_the_encoder_would_not_mask(cls):
    """The encoder masks a head's own texts. Texts inside a list or a dict would get past it."""
    for field, declared in zip(fields_of(cls), msgspec.structs.fields(cls), strict=True):
        if field.masking is Masking.TEXT and "str" in str(declared.type) and cls is not events.SecretsEvent:
            assert field.is_text, field.name


def test_every_text_of_a_head_is_masked_on_its_way_to_the_disk(folder):
    texts = dict.fromkeys(["name", "model", "agent", "changed"], f"about {SECRET}")
    line, _, _ = EventEncoder(EventLines("run", None)).lines(replace(START, **texts), None, None)
    assert SECRET not in line and line.count("[secret:") == 4


def test_a_copy_for_viewing_has_no_hash_of_the_users_data(bank):
    bank.run("limit = 500")
    branch = bank.record("pay(limit)").fork(0, state={"limit": 5}, output="paid")
    log = branch._run.log
    hashes = [log.entries[0].head.key, *(edit.where.key or edit.where.was for edit in log.stored_edits())]
    copy = masking.for_viewing(log.events, str)
    written = "".join(copy.line(at, part) for at in range(len(copy)) for part in range(3))
    assert len(hashes) == 3 and [found for found in hashes if found in written] == []


@pytest.mark.parametrize(
    "change",
    [
        {"e": "unknown"},
        {"i": -1},
        {"i": "0"},
        {"t": 1e300},
        {"name": 5},
        {"origin": "made up"},
        {"source": ["a"]},
    ],
    ids=str,
)
def test_a_head_that_does_not_fit_its_type_is_refused(change):
    stored = json.loads(heads.line(START))
    assert heads.read([json.dumps(stored)]) == [START]
    with pytest.raises(ValueError, match=r"\$\[0\]"):
        heads.read([json.dumps(stored | change)])


def test_a_head_that_could_not_be_read_is_never_written(bank, ledger, monkeypatch):
    monkeypatch.delenv("AGENTVCR_DEBUG")
    bank.run("""
        from agentvcr_nb.plugins import Call, current
        def odd():
            return current().call(Call(7, "odd", {}), lambda given: "ran")
    """)
    trace = bank.record("pay(1), odd(), pay(2)")
    assert "A call of odd could not be recorded" in trace.warnings[0]
    reread = vcr.load(trace.save("run"))
    assert ([step.name for step in reread], reread.result[1]) == (["pay", "pay"], "ran")


def test_a_body_that_does_not_fit_its_type_is_damage():
    lines = EventLines("run", None)
    lines.add(START, (heads.line(START), '{"in": [[1], ["no such kind", []]]}', '[[1, "neither"]]'))
    for read in (lambda: lines.body(0, bodies.CallBody), lambda: lines.delta(0)):
        with pytest.raises(vcr.StoreError, match="Run run is damaged"):
            read()


def test_a_hidden_key_comes_back_only_for_its_owner(monkeypatch):
    hidden = signing.hide(START.key)
    assert START.key not in hidden and hidden == signing.hide(START.key)
    assert signing.unhide(hidden) == START.key
    monkeypatch.setattr(signing, "user_key", lambda: b"someone else's".ljust(32))
    assert signing.unhide(hidden) == hidden
