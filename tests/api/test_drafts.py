"""What is typed in the editor becomes a fork's arguments, and the Python shown means the same."""

import datetime as dt
import enum
import json
from dataclasses import dataclass
from decimal import Decimal
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest

from agentvcr_nb.api.arguments import EditDraft
from agentvcr_nb.api.editing.drafts import document, plan
from agentvcr_nb.api.run_view import RunView
from agentvcr_nb.data.state import Handle
from agentvcr_nb.state.compare import same
from tests.analysis.scripted import Run

KEY = "sk-proj-" + "a1B2" * 10


@dataclass
class Order:
    amount: int
    notes: tuple = ()


def edit(change, target="state", output=None, path="", **variables):
    """The fork's arguments after `change` to the editor's JSON, or the problem."""
    run = Run()
    run.variables.update(variables)
    run.tool("pay", output, {"amount": 120, "content-type": "text"})
    view = RunView(run)
    shown = json.loads(document(view, 0, target, path).text)
    text = change if isinstance(change, str) else (change(shown), json.dumps(shown))[1]
    made = plan(view, 0, [EditDraft(target, path, text)], "trace")
    if made.problems:
        return made.problems[0].text
    names = {"trace": run, "numpy": np}
    exec("\n".join([*made.before, f"written = dict({', '.join(made.arguments())})"]), names)
    assert same(names["written"], made.options)
    return made.options


def test_only_what_changed_is_an_edit():
    options = edit(lambda s: s["policy"].update(limit=50), policy={"limit": 500, "key": KEY}, other=(1, 2))
    assert options == {"state": {"policy['limit']": 50}}


def test_nothing_typed_is_no_edit_but_true_for_one_is():
    assert edit(lambda s: None, when=dt.date(2025, 1, 2), order=Order(1), tags={"a"}) == {}
    assert edit(lambda s: s.update(n=True), n=1)["state"]["n"] is True


def test_an_attribute_and_keys_that_look_alike_have_their_own_paths():
    def change(state):
        state["order"]["amount"] = 2
        state["d"]["[7]"] = "int"

    options = edit(change, order=Order(1), d={7: "a", "7": "b"})
    assert options == {"state": {"order.amount": 2, "d[7]": "int"}}


def test_a_date_a_decimal_a_tuple_and_a_set_keep_their_types():
    typed = {"day": "2030-01-02", "price": "1.10", "pair": [1, 2, 3], "tags": ["b"]}
    options = edit(json.dumps(typed), day=dt.date.min, price=Decimal(1), pair=(1, 2), tags={"a"})
    assert options["state"] == {
        "day": dt.date(2030, 1, 2),
        "price": Decimal("1.10"),
        "pair": (1, 2, 3),
        "tags": {"b"},
    }


Tier = enum.Enum("Tier", ["FREE", "GOLD"])
TABLE = pd.DataFrame({"sku": ["a", "b"], "price": [1.5, float("nan")], "left": [1, 2]}, index=[7, 8])


@pytest.mark.parametrize(
    ("before", "typed", "after"),
    [
        (Tier.FREE, "GOLD", Tier.GOLD),
        (Decimal("1.10"), 2.2, Decimal("2.2")),
        (Fraction(1, 3), "2/5", Fraction(2, 5)),
        (dt.timedelta(hours=1), {"days": 2, "seconds": 0.5}, dt.timedelta(days=2, seconds=0.5)),
        (b"GET", "PÜT", "PÜT".encode()),
        (np.float32(1), 0.1, np.float32(0.1)),
        (np.int64(1), 2, np.int64(2)),
        (np.array(["a"]), ["longer", "b"], np.array(["longer", "b"])),
        (pd.Timestamp("2025-01-02"), "2030-01-02 03:00", pd.Timestamp("2030-01-02 03:00")),
        (TABLE, {**TABLE.to_dict("list"), "left": [0, 2]}, TABLE.assign(left=[0, 2])),
    ],
)
def test_a_typed_value_keeps_its_type(before, typed, after):
    assert same(edit(lambda s: s.update(value=typed), value=before), {"state": {"value": after}})


@pytest.mark.parametrize(
    ("before", "typed"),
    [
        (Tier.FREE, "PAID"),
        (np.int64(1), 1.5),
        (np.array([1]), ["a"]),
        (TABLE, {**TABLE.to_dict("list"), "left": [0.5, 2]}),
    ],
)
def test_what_does_not_fit_the_type_is_refused_and_not_cast(before, typed):
    assert "is not one" in edit(lambda s: s.update(value=typed), value=before)


def test_removing_an_item_keeps_the_objects_and_secrets_beside_it():
    options = edit(lambda s: s["log"].pop(0), log=["first", Order(1), {"key": KEY}])
    assert options == {"state": {"log": [Order(1), {"key": KEY}]}}


def test_a_part_can_be_edited_alone():
    assert edit("7", path="order.amount", order=Order(1)) == {"state": {"order.amount": 7}}


def test_a_part_too_large_to_show_is_left_alone():
    assert edit(lambda s: s.update(n=2), n=1, log=["x" * 100] * 1000) == {"state": {"n": 2}}


def test_arguments_are_edited_by_name():
    options = edit(lambda s: s.update({"amount": 60, "content-type": "json"}), "input")
    assert options == {"input": {"amount": 60, "['content-type']": "json"}}


def test_an_output_is_given_whole_and_keeps_its_class():
    assert edit(lambda s: s.update(a=2), "output", {"a": 1, "b": (1,)}) == {"output": {"a": 2, "b": (1,)}}
    assert edit(lambda s: s.update(amount=7), "output", Order(1, ("x",))) == {"output": Order(7, ("x",))}


def test_options_left_at_their_defaults_are_not_passed():
    assert edit(lambda s: s.update(model="m", max_calls=0), "options") == {"model": "m", "max_calls": 0}


@pytest.mark.parametrize(
    ("change", "said"),
    [
        ('{\n"n": }', "line 2, column 6"),
        ('{"n": 1, "n": 2}', "appears twice"),
        ("[]", "must stay a JSON object"),
        (lambda s: s.pop("n"), "'n' cannot be removed"),
        (lambda s: s.update(day="soon"), "day is a date"),
        (lambda s: s.update(prompt=s["prompt"] + "!"), "secret's mask"),
        (lambda s: s["order"].pop("notes"), "not its shape"),
        (lambda s: s["held"].pop(), "is live"),
    ],
)
def test_a_refusal_says_why(change, said):
    variables = {"day": dt.date.min, "prompt": f"use {KEY}", "order": Order(1), "held": [Handle("Lock"), 1]}
    assert said in edit(change, n=1, **variables)


def test_objects_that_all_refer_to_each_other_do_not_hang_the_editor():
    team = [Order(n) for n in range(20)]
    for member in team:
        member.notes = team
    assert edit(lambda s: s.update(n=2), n=1, team=team) == {"state": {"n": 2}}
