"""What is masked has changed since the first release. The keys of calls have not."""

import sys
from types import ModuleType

import numpy as np
import polars as pl
import pytest

import agentvcr_nb as vcr
from agentvcr_nb.secrets import tokens
from agentvcr_nb.secrets.vault import MASK, Vault, vault
from agentvcr_nb.session import session
from agentvcr_nb.state.codec import learning
from agentvcr_nb.state.codec.content_keys import key_of
from agentvcr_nb.state.codec.encode import document
from agentvcr_nb.state.codec.table_contents import Rule
from tests.store.conftest import their_identity  # noqa: F401

pytestmark = pytest.mark.usefixtures("their_identity")


@pytest.mark.parametrize(
    ("arguments", "key"),
    [
        ({"authorization": "approved", "s3_key": "reports/2024/q1.pdf"}, "84199decd32fe2efa260"),
        (
            {"credentials": {"stripe": "abc"}, "auth": ("ann", "abc"), "password": b"abc"},
            "b636db4261b2fe81dafd",
        ),
        ({"headers": [("X-Api-Key", "abc")], "password": "abc", "db_pass": "abc"}, "6f1b7eb643ffd86aeef8"),
    ],
)
def test_a_calls_key_is_the_one_that_the_first_release_gave_it(arguments, key):
    assert key_of(arguments, document(arguments), str) == key_of(arguments, None, str) == key


def test_an_old_run_keys_its_tables_and_bytes_as_the_first_release_did():
    vault.add("password", "Zq81hf02jd93kfl1aa")
    values = [np.array(["ann", "bo"]), pl.DataFrame({"a": [1]}), b"\xff Zq81hf02jd93kfl1aa"]
    keys = [key_of({"x": value}, None, lambda handle: "", rule=Rule.FORMAT_1) for value in values]
    assert keys == ["97586344d1786a6bac60", "12beb5167e1fc8a7cdcf", "5bb68fe1d122068bc3d4"]


def test_an_old_run_keys_an_object_with_a_repeated_slot_as_the_first_release_did(monkeypatch):
    module = ModuleType("slotted")
    monkeypatch.setitem(sys.modules, "slotted", module)
    module.Base = type("Base", (), {"__slots__": ("owner",), "__module__": "slotted"})
    module.Payment = type(
        "Payment", (module.Base,), {"__slots__": ("owner", "amount"), "__module__": "slotted"}
    )
    payment = module.Payment()
    payment.owner, payment.amount = "ann", 5
    arguments = {"x": payment}
    assert key_of(arguments, document(arguments), str, rule=Rule.FORMAT_1) == "275baa3480d221861fce"


def test_a_result_that_was_stored_in_the_clear_is_no_divergence(bank, monkeypatch):
    bank.run("@vcr.tool\ndef read(): return 'shpat_' + 'a1' * 16")
    with monkeypatch.context() as earlier:
        earlier.setattr(tokens, "find", lambda text: [])
        trace = bank.record("[read()]")
    session.reset()
    replay = vcr.load(trace.id).replay()
    assert replay.status == "ok" and MASK.fullmatch(replay.result[0])


@pytest.mark.parametrize(
    ("word", "held"),
    [
        ("approved", {"claim": {"authorization": "approved"}}),
        ("reports/2024/q1.pdf", {"s3_key": "reports/2024/q1.pdf"}),
        ("reports/2024/q1.pdf", "S3_KEY=reports/2024/q1.pdf"),
        ("p4ssw0rd", "mysql://ann:p4ssw0rd@more@db"),
    ],
)
def test_an_old_mask_of_what_is_no_longer_masked_can_be_undone(word, held):
    mask = Vault().hide("old", word)
    learning.search([held], {mask: "old"})
    assert vault.reveal(mask) == word
    assert not MASK.search(vault.mask(f"It is {word} here"))
