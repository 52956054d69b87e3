"""Rule 3: a served call gives, raises and changes what the real one did. Also stateful and nested tools."""

import pytest

from agentvcr_nb.engine.live_objects import unstored

pytestmark = pytest.mark.filterwarnings("ignore::agentvcr_nb.VCRWarning")


def replayed(trace):
    again = trace.replay()
    assert (again.status, again.warnings) == ("ok", []), str(again.divergence or again.blocked or again.error)
    return again.result


def test_types_and_key_order_survive(bank):
    bank.run("""
        import collections, dataclasses, datetime, decimal, enum
        Colour = enum.Enum("Colour", "RED")
        @dataclasses.dataclass(frozen=True)
        class Money: amount: decimal.Decimal
        @vcr.tool
        def odd():
            log("ran")
            return [{"z": 1, 7: "a", "7": "b", (0, 1): "c"}, datetime.date(2020, 1, 2),
                    Money(decimal.Decimal("1.10")), Colour.RED, (1, {2}), b"\\xff",
                    collections.OrderedDict(a=1.0), float("inf"), "§x", "\\ud800"]
    """)
    trace = bank.record("ascii(odd())")
    assert replayed(trace) == trace.result == ascii(trace[0].output)


def test_an_exception_is_raised_again_with_its_fields_and_traceback(bank):
    bank.run("""
        import traceback
        class Refused(Exception):
            def __init__(self, code, why): super().__init__(why); self.code = code
        @vcr.tool
        def risky():
            try: {}["a"]
            except KeyError as error: raise Refused(7, "no") from error
        def agent():
            try: risky()
            except Refused as error: return error.code, ask(traceback.format_exc())
    """)
    trace = bank.record("agent()")
    assert trace.result == bank["agent"]() == replayed(trace)
    assert trace[0].error == "Refused: no" and "KeyError" in trace[0].data["traceback"]


def test_what_a_tool_changed_is_changed_again(bank, ledger):
    bank.run("""
        import numpy as np
        CALLS, TOTAL, GRID = [], 0, np.zeros(2)
        class Cart:
            made = 0
            def __init__(self): self.items, self.tags = {"old": 1}, {"a"}
            @vcr.tool
            def add(self, name, notes):
                global TOTAL
                log(name); TOTAL += 1; Cart.made += 1; GRID[0] += 1
                self.items.pop("old", None); self.items[name] = entry = [1]; self.tags ^= {name}
                CALLS.append(name); notes.insert(0, name)
                return entry
        def counter():
            n = 0
            @vcr.tool
            def bump():
                nonlocal n; n += 1
            return bump, lambda: n
        def agent():
            cart, notes = Cart(), ["z"]
            bump, read = counter()
            cart.add("a", notes).append(2); cart.add("b", notes); bump()
            local = [cart.items, sorted(cart.tags), notes]
            return ask(repr([*local, CALLS, TOTAL, Cart.made, GRID.tolist(), read()]))
    """)
    trace = bank.record("agent()")
    assert (
        trace.result == "[{'A': [1, 2], 'B': [1]}, ['B'], ['B', 'A', 'Z'], ['A', 'B'], 2, 2, [2.0, 0.0], 1]"
    )
    assert replayed(trace) == trace.fork(0).result == trace.fork(1).fork(2).result == trace.result
    assert bank.value("CALLS, TOTAL, Cart.made, GRID.tolist()") == (["a", "b"], 2, 2, [2.0, 0.0])
    assert ledger.lines == ["a", "b"]


def test_a_tool_that_returns_the_agents_own_object_does_so_again(bank):
    bank.run("ORDERS = {'1': {'n': 1}}\n@vcr.tool\ndef find(key): return ORDERS[key]")
    trace = bank.record("find('1')['n'] += 1\nask(str(ORDERS))")
    assert replayed(trace) == "{'1': {'N': 2}}"


def test_a_served_change_to_an_edited_number_is_held_and_then_flagged(bank):
    bank.run("balance = 100\n@vcr.tool\ndef spend(n):\n    global balance; balance -= n")
    branch = bank.record("spend(1)").fork(0, state={"balance": 5})
    assert "it reads balance, which an edit has changed" in str(branch.blocked)
    branch = branch.resume(reuse=["spend"])
    assert any("changed balance as when recorded" in warning for warning in branch.warnings)


def test_a_returned_handle_is_kept_in_this_process_and_named_in_another(bank, ledger):
    bank.run("@vcr.tool\ndef connect():\n    log('open'); return threading.Lock()")
    trace = bank.record("with connect(): said = ask('a')\nsaid")
    assert replayed(trace) == "A"
    unstored._objects.clear()
    held = trace.fork(1)
    assert held.status == "blocked" and "live lock" in str(held.blocked)
    assert (held.resume(rerun=["connect"]).result, ledger.lines) == ("A", ["open", "open"])


NESTED = """
@vcr.tool
def research(topic):
    idea = ask(topic)
    pay(len(idea))
    return ask(idea + "!")
"""


def test_a_served_tool_skips_its_children_and_the_branch_keeps_them(bank, ledger, asked):
    bank.run(NESTED)
    trace = bank.record("research('a'), ask('end')")
    assert [step.parent for step in trace] == [None, 0, 0, 0, None]
    for branch in (trace.fork(4), trace.fork(0)):
        assert [(step.name, step.parent) for step in branch] == [(step.name, step.parent) for step in trace]
        assert branch.fork(3, output="X").result == ("X", "END")
    assert (ledger.lines, asked.lines.count("a")) == (["1"], 1)


def test_a_fork_inside_a_tool_enters_it_again_under_the_guard(bank, ledger):
    bank.run(NESTED)
    blocked = bank.record("research('a')").fork(1, output="long")
    assert (blocked.blocked.name, blocked.blocked.input) == ("pay", {"amount": 4})
    assert blocked.resume(approve=True).result == "LONG!"

    bank.run("@vcr.tool\ndef send(text):\n    log(ask(text))")
    trace = bank.record("send('b')")
    assert (
        trace.fork(1, output="C").blocked.name
        == trace.fork(1, output="C", allow=["send"]).blocked.name
        == "open"
    )
    assert trace.fork(1, output="C", rerun=["send"]).status == "ok"
    assert ledger.lines == ["1", "4", "B", "C"]


def test_an_allowed_tool_does_not_free_the_tools_inside_it(bank, ledger):
    bank.run(NESTED)
    branch = bank.record("research('a')").fork(0, input={"topic": "bb"}, allow=["research"])
    assert (branch.blocked.name, ledger.lines) == ("pay", ["1"])


def test_generators_are_served_item_by_item(bank, ledger):
    bank.run("""
        @vcr.tool
        def pages(n):
            for page in range(n):
                log(page); yield {"page": page}
            return "end"
        @vcr.tool
        async def apages(n):
            for page in range(n):
                log(page); yield page
        def agent(take):
            return [ask(str(item.pop("page"))) for item, _ in zip(pages(3), range(take))]
    """)
    for body in ("agent(9)", "agent(1)", "[page async for page in apages(2)]"):
        trace = bank.record(body)
        before = ledger.lines
        assert replayed(trace) == trace.fork(1).result == trace.result
        assert ledger.lines == before
    assert trace.fork(0, output=[7]).result == [7]
    assert trace.fork(0, input={"n": 5}).status == "blocked"


def test_reading_past_where_the_recording_stopped_diverges(bank):
    bank.run("@vcr.tool\ndef count():\n    yield from range(9)")
    trace = bank.record("n = 1\nask('a')\n[x for _, x in zip(range(n), count())]")
    assert trace.fork(0, state={"n": 3}).status == "diverged"
