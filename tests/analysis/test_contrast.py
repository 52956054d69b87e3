import itertools
import math
import pickle
import random
from collections import Counter

import pandas as pd
import pytest

import agentvcr_nb as vcr
from agentvcr_nb.analysis.contrast import contrast, gathered
from agentvcr_nb.analysis.exact_tests import Correction, Fisher
from agentvcr_nb.analysis.standouts import Weighing
from tests.analysis.scripted import Run

WORDS = [f"{a}{b}" for a in ("ka", "lo", "mi", "nu", "po", "ra") for b in ("bel", "dor", "fin", "gus", "hax")]


def passes(run):
    return run.result == "good"


def noisy(chance, **fields):
    """A run with words, tools and values that have nothing to do with its outcome."""
    run = Run(**fields)
    for _ in range(chance.randint(2, 5)):
        run.model(" ".join(chance.choices(WORDS, k=6)), " ".join(chance.choices(WORDS, k=8)), role="agent")
        found = {"price": chance.randint(1, 500), "city": chance.choice(WORDS[:5])}
        run.tool(chance.choice(["search", "look_up", "note"]), found, {"query": chance.choice(WORDS[:8])})
    return run


def runs_with(finish, failing=10, passing=20):
    """`finish` adds the last steps, and is told whether the run fails."""
    chance, runs = random.Random(1), []
    for fails in [True] * failing + [False] * passing:
        runs.append(noisy(chance, result="bad" if fails else "good"))
        finish(runs[-1], fails, chance)
    return runs


def order(run, fails, chance):
    for name in ("pay", "verify") if fails else ("verify", "pay"):
        run.tool(name)
        run.tool(chance.choice(["search", "note"]))


CAUSES = {
    "calls escalate": lambda run, fails, _: fails and run.tool("escalate"),
    "never calls verify": lambda run, fails, _: fails or run.tool("verify"),
    "pay returns 'Error: no card # for #'": lambda run, fails, chance: run.tool(
        "pay", f"Error: no card {chance.randint(1, 999)} for A{chance.randint(1, 999)}" if fails else "ok"
    ),
    "pay raises 'KeyError: #'": lambda run, fails, chance: run.tool(
        "pay", error=f"KeyError: {chance.randint(1, 999)}" if fails else None
    ),
    "calls pay with items[].currency='EUR'": lambda run, fails, _: run.tool(
        "pay", input={"items": [{"currency": "EUR" if fails else "USD"}]}
    ),
    "calls pay with amount ≥ 1": lambda run, fails, chance: run.tool(
        "pay", input={"amount": chance.randint(100, 199) if fails else chance.randint(1, 99)}
    ),
    "calls book with day like '##/##'": lambda run, fails, chance: run.tool(
        "book", input={"day": f"{chance.randint(10, 12)}{'/' if fails else '-'}{chance.randint(10, 28)}"}
    ),
    "stock returns rows=[]": lambda run, fails, chance: run.tool(
        "stock", '{"rows": []}' if fails else f'{{"rows": [{chance.random()}]}}'
    ),
    "calls pay with no verify before it": order,
    "the judge uses small": lambda run, fails, _: run.model(
        "?", "!", model="small" if fails else "big", role="judge"
    ),
    'the agent says "i assume"': lambda run, fails, chance: run.model(
        "?", f"{chance.choice(WORDS)} {'I assume' if fails else ''} {chance.choice(WORDS)}", role="agent"
    ),
    "the number of steps is ≥": lambda run, fails, chance: [
        run.add("message", "note") for _ in range(20 * fails)
    ],
}


@pytest.mark.parametrize("cause", CAUSES)
def test_a_planted_cause_is_the_only_finding(cause):
    found = contrast(runs_with(CAUSES[cause]), passes)
    assert len(found) == 1 and found.finding[0].startswith(cause), found
    assert (found.failing[0], found.passing[0], found.failed, found.passed) == (10, 0, 10, 20)


def test_a_finding_has_its_runs_its_steps_and_what_comes_with_it():
    def finish(run, fails, chance):
        if fails:
            run.tool("pay", "Error: declined")
            run.tool("apologise")

    runs = runs_with(finish)
    found = contrast(runs, passes)
    assert found.finding.tolist() == ["pay returns 'Error: declined'"] and "calls pay" in found.similar[0]
    assert found.examples[0] == [(run.id, len(run) - 2) for run in runs[:3]] and found.runs(0) == runs[:10]
    assert "10 of 10 failing, 0 of 20 passing" in repr(found)
    assert type(found[found.failing > 1]) is type(pickle.loads(pickle.dumps(found))) is pd.DataFrame
    with pytest.raises(vcr.VCRError, match="no finding 1 among 1"):
        found.runs(1)


def test_two_causes_are_two_findings():
    causes = itertools.cycle(["refund", "escalate"])
    found = contrast(runs_with(lambda run, fails, _: fails and run.tool(next(causes)), 24, 40), passes)
    assert {"calls refund", "calls escalate"} <= set(found.finding)


def test_shuffled_labels_give_a_finding_at_most_one_time_in_twenty():
    chance = random.Random(0)
    patterns = gathered([noisy(chance) for _ in range(40)]).patterns()
    labels = [sum(1 << run for run in chance.sample(range(40), 15)) for _ in range(200)]
    weighings = [Weighing(patterns, 40, failed) for failed in labels]
    assert len(patterns) > 1000 and all(weighing.ranked() for weighing in weighings[:5])
    assert sum(bool(weighing.standouts()) for weighing in weighings) <= 10


def test_the_correction_bounds_the_true_chance_over_every_way_to_deal_the_failures():
    chance, fisher = random.Random(0), Fisher(12, 4)
    families = {
        name: [set(chance.sample(range(12), chance.randint(2, 8))) for _ in range(count)]
        for name, count in (("few", 3), ("many", 40))
    }
    correction = Correction(fisher, {name: Counter(map(len, sets)) for name, sets in families.items()})
    least = [
        min(
            correction.of(name, fisher.tails(len(runs))[len(runs.intersection(failed))])
            for name, sets in families.items()
            for runs in sets
        )
        for failed in itertools.combinations(range(12), 4)
    ]
    assert min(least) < 0.1
    assert all(sum(other <= p for other in least) / len(least) <= p + 1e-9 for p in set(least))


def test_the_p_value_is_fishers():
    assert Fisher(8, 4).tails(4).tolist() == pytest.approx([1, 69 / 70, 53 / 70, 17 / 70, 1 / 70])
    assert Fisher(1000, 500).tails(500)[500] == pytest.approx(1 / math.comb(1000, 500), rel=1e-6, abs=0)


@pytest.mark.parametrize(
    ("failing", "passing", "verdict", "said"),
    [
        (10, 20, "nothing", "Nothing stands out in 10 failing and 20 passing runs."),
        (2, 3, "too few", "even a perfect split could be chance"),
        (1, 40, "too few", "Too few runs"),
        (0, 5, "too few", "nothing to compare"),
        (0, 0, "too few", "nothing to compare"),
    ],
)
def test_it_says_when_it_has_nothing(failing, passing, verdict, said):
    found = contrast(runs_with(lambda *_: None, failing, passing), passes)
    assert (found.verdict, len(found)) == (verdict, 0) and said in repr(found) and said in found._repr_html_()


def test_with_too_few_runs_a_perfect_split_is_only_a_hint():
    found = contrast(runs_with(CAUSES["calls escalate"], 3, 3), passes)
    assert found.empty and "may be chance" in found.notes[0] and "calls escalate" in found.notes[0]


def test_recorded_text_stays_text():
    found = contrast(
        runs_with(lambda run, fails, _: fails and run.tool("<script>", "Error: <img src=x>\ud800")), passes
    )
    html = found._repr_html_()
    assert b"&lt;script&gt;" in html.encode() and "<script" not in html and "<img" not in html
    assert b"<script>" in repr(found).encode()


def test_a_secret_in_an_imported_run_is_not_shown():
    key = "sk-proj-" + "Ab3dEf6hIj9k" * 4

    def finish(run, fails, _):
        if fails:
            run.model(f"use {key} now", f"using {key} now")
            run.tool("log_in", {"key": key}, {"login": {"password": "hunter2-Secret"}})

    shown = str(
        [str(each) for pattern in gathered(runs_with(finish)).patterns() for each in pattern.statements]
    ).lower()
    assert "log_in" in shown and "ab3def" not in shown and "hunter" not in shown


def test_unfinished_runs_are_left_out_and_a_check_that_lacks_a_key_has_failed():
    runs = [Run(status="blocked"), Run(result={}), Run(status="error"), Run(result={"ok": True})]
    found = contrast(runs, lambda run: run.result["ok"])
    assert (found.failed, found.passed) == (2, 1)
    assert "1 run with the status blocked" in repr(found) and "check raised KeyError" in repr(found)


@pytest.mark.parametrize(
    ("check", "said"), [("reward", "takes a plain function"), (lambda run: run.reslt, "reslt")]
)
def test_a_faulty_check_is_refused(check, said):
    with pytest.raises(vcr.VCRError, match=said):
        contrast([Run(result=1)], check)


def test_recorded_runs_are_contrasted_by_their_fields_too(shell):
    shell.run("""
        @vcr.tool(safe=True)
        def rate(country):
            return {"error": "no rate"} if country == "NO" else {"rate": 1}

        @vcr.track
        def quote(number):
            country = ["NO", "SE", "DK"][number % 3]
            worked = "rate" in rate(country)
            vcr.meta(plan="gold" if number % 2 else "free", reward=worked)
            return worked

        for number in range(24):
            quote(number)
    """)
    ids = vcr.runs().id.tolist()
    found = vcr.contrast(ids + ids[:5], lambda trace: trace.result)
    assert (found.failed, found.passed, found.finding[0]) == (8, 16, "rate returns 'no rate'")
    assert {"has reward=False", "calls rate with country='NO'"} <= set(found.similar[0])
    assert vcr.load(found.examples[0][0][0])[0].output == {"error": "no rate"}


def test_a_field_that_records_the_outcome_hides_no_other_finding():
    def finish(run, fails, chance):
        run.fields = {"reward": 0 if fails else 1}
        if chance.random() < (0.9 if fails else 0.05):
            run.tool("escalate")

    found = contrast(runs_with(finish, 20, 30), passes)
    assert found.finding.tolist() == [
        "has reward=0",
        "calls escalate",
    ] and "only record their outcome" in repr(found)


def test_a_finding_that_only_marks_the_hard_tasks_is_told_from_one_that_holds_within_a_task():
    runs = []
    for task, trial in itertools.product(range(24), range(4)):
        is_hard, slips = task < 6, task >= 12 and trial == 0
        runs.append(run := Run(result="bad" if is_hard or slips else "good", fields={"task_id": task}))
        run.tool("book" if is_hard else "guess" if slips else f"look_{task % 5}")
    found = contrast(runs, passes)
    within = dict(zip(found.finding, found.p_same_task, strict=True))
    assert within["calls guess"] < 1e-6 and within["calls book"] == pytest.approx(1)
    assert "The runs repeat 24 tasks" in repr(found) and "is not shown among the runs of one task" in repr(
        found
    )
