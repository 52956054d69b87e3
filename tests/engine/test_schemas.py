"""A tool that uses a class as a schema is stale once the class declares something else."""

import pytest

from tests.engine.test_staleness import held_as_stale
from tests.notebooks import BANK, START

IMPORTS = """
import datetime, enum, uuid
from dataclasses import dataclass
from typing import Annotated, Literal, NamedTuple, Optional, TypedDict
from pydantic import BaseModel, ConfigDict, Field, create_model, field_validator

@vcr.tool
def extract(schema=None):
    log("given")

@vcr.tool
def extract_order():
    log(f"named {Order.__name__}")
"""
MODEL = "class Order(BaseModel):\n    "
EDITS = [
    (MODEL + "total: {}", "int", "float"),
    (MODEL + "{}: int", "total", "amount"),
    (MODEL + "total: int = {}", 1, 2),
    (MODEL + "total: int = Field(description='In {}')", "cents", "euros"),
    (MODEL + "total: Annotated[int, Field(le={})]", 50, 500),
    (MODEL + "code: str = Field(pattern='{}')", "a+", "b+"),
    (MODEL + "'An order {}.'", "as placed", "as paid"),
    (MODEL + "model_config = ConfigDict(extra='{}')", "allow", "forbid"),
    (MODEL + "kind: Optional[Literal['new', '{}']]", "old", "used"),
    (MODEL + "n: int\n    @field_validator('n')\n    def cap(cls, n): return min(n, {})", 50, 500),
    ("class Item(BaseModel):\n    price: {}\n" + MODEL + "items: list[Item] | None", "int", "str"),
    (MODEL + "items: list['Item']\nclass Item(BaseModel):\n    price: {}", "int", "str"),
    ("class Base(BaseModel):\n    total: {}\nclass Order(Base): pass", "int", "str"),
    ("@dataclass\nclass Order:\n    total: {}", "int", "str"),
    ("class Order(TypedDict):\n    {}: int", "total", "amount"),
    ("class Order(TypedDict, total={}):\n    n: int", True, False),
    ("class Order(NamedTuple):\n    total: int = {}", 1, 2),
    ("class Order(enum.Enum):\n    NEW = 1\n    {} = 2", "PAID", "SENT"),
]


@pytest.mark.parametrize("call", ["extract(Order)", "extract_order()"])
@pytest.mark.parametrize(("source", "before", "after"), EDITS)
def test_the_same_class_is_served_and_an_edited_one_is_held(bank, ledger, call, source, before, after):
    bank.run(IMPORTS + source.format(before))
    trace = bank.record(f"ask('go')\n{call}")
    bank.run(source.format(before))
    assert trace.fork(0).status == "ok"
    bank.run(source.format(after))
    held_as_stale(trace.fork(0, allow=["extract", "extract_order"]), "which it uses, has changed")
    assert len(ledger.lines) == 1


def test_a_schema_that_is_built_from_a_reply_is_compared_at_each_call(bank, ledger):
    bank.run(IMPORTS)
    trace = bank.record("""
        extract(create_model('Header', id=(int, ...)))
        extract(create_model('Order', **{ask('total'): (int, ...)}))
    """)
    assert trace.fork(1, output="TOTAL").status == "ok"
    held_as_stale(trace.fork(1, output="AMOUNT"), "the class Order, which it uses, has changed")
    assert ledger.lines == ["given", "given"]


def test_a_model_that_pydantic_completes_at_its_first_use_has_not_changed(bank, ledger):
    bank.run(IMPORTS + MODEL + "items: list['Item'] = []\nclass Item(BaseModel):\n    price: int")
    trace = bank.record("ask('go')\nextract(Order)\nlen(Order().items)")
    for again in trace.replay(), trace.fork(0):
        assert (again.status, again.warnings) == ("ok", [])
    assert ledger.lines == ["given"]


def test_what_differs_between_kernels_is_no_change(kernel, ledger):
    order = """class Order(BaseModel):
        id: uuid.UUID = uuid.uuid4()
        placed: datetime.datetime = datetime.datetime.now()
        tags: set[str] = set("abcdefgh")
        lines: list[str] = Field(default_factory=lambda: [])
    """
    for code in BANK, IMPORTS, order, "%%record\nextract(Order)\nextract_order()":
        kernel.run(code)
    kernel.restart()
    for code in START, BANK, IMPORTS, order:
        kernel.run(code)
    assert (kernel.value("vcr.load('trace').fork(0).status"), len(ledger.lines)) == ("ok", 2)
