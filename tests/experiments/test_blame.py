"""The search for the step that decides, on an agent that takes eight turns."""

import pytest

import agentvcr_nb as vcr

AGENT = """
    @vcr.llm
    def think(turn, so_far):
        return ANSWER(turn, so_far)

    def agent():
        said = []
        for turn in range(8):
            said.append(think(turn, said[:]))
        return said

    ANSWER = lambda turn, so_far: "good"
"""


def is_good(trace):
    return "bad" not in trace.result


@pytest.fixture
def unlucky(shell):
    """Records a run in which the model goes wrong at one turn. `again` is what it says in forks."""

    def make(turn, again='"good"'):
        shell.run(f"{AGENT}\n    ANSWER = lambda turn, so_far: 'bad' if turn == {turn} else 'good'")
        trace = shell.record("agent()")
        shell.run(f"ANSWER = lambda turn, so_far: {again}")
        return trace

    return make


@pytest.mark.parametrize("turn", [0, 3, 7])
def test_the_step_with_the_mistake_is_found(unlucky, turn):
    trace = unlucky(turn)
    found = trace.blame(is_good, progress=False)
    assert (found.verdict, found.step) == ("step", trace[turn]) and found.confidence >= 0.9
    assert found.df.set_index("step").probability.idxmax() == turn and found.df.n.sum() == len(found.forks)
    assert found.spent.calls == sum(8 - found.forks["at"]) < 4 * 36
    assert trace.diff(found.recovered).first == turn
    assert f"Step {turn} decides the outcome" in repr(found) and "bad" in found._repr_html_()


def test_blame_and_provenance_show_on_the_timeline(unlucky):
    trace = unlucky(5)
    assert trace.provenance("bad").timeline().step == 5
    trace.timeline().step = 0
    found = trace.blame(is_good, progress=False)
    assert found.timeline().step == 5
    assert max(zip(found.plot().data[0].y, found.plot().data[0].x, strict=True))[1] == 5


def test_a_branch_that_its_own_edit_spoils_is_told_so(unlucky):
    found = unlucky(None).fork(4, output="bad").blame(is_good, progress=False)
    assert found.verdict == "start" and "edits again, from step 4" in repr(found)


def test_a_run_that_never_recovers_fails_from_the_start(unlucky):
    found = unlucky(3, again="'bad' if turn == 3 else 'good'").blame(is_good, progress=False)
    assert (found.verdict, found.step, found.recovered) == ("start", None, None)
    assert "fails from the start" in repr(found)


def test_a_good_run_has_nothing_to_blame(unlucky):
    found = unlucky(None).blame(is_good)
    assert (found.verdict, found.step, found.spent.calls, len(found.df)) == ("passes", None, 0, 0)
    assert "No fork was made" in str(found.plot())


@pytest.mark.parametrize("cap", [{"max_calls": 9}, {"max_forks": 2}])
def test_a_cap_leaves_it_undecided(unlucky, cap):
    found = unlucky(3).blame(is_good, progress=False, **cap)
    assert (found.verdict, found.step) == ("undecided", None) and found.confidence < 0.9
    assert next(iter(cap)) in found.stopped and found.spent.calls <= cap.get("max_calls", 16)


def test_forks_that_recover_into_a_blocked_call_are_not_taken_for_failures(unlucky, shell):
    shell.run("@vcr.tool\ndef send(said): assert 'bad' in said")
    unlucky(3)
    shell.run("ANSWER = lambda turn, so_far: 'bad' if turn == 3 else 'good'")
    trace = shell.record("said = agent(); send(said); said")
    shell.run("ANSWER = lambda turn, so_far: 'good'")
    found = trace.blame(is_good, progress=False)
    assert found.verdict == "undecided" and "need stubs=" in found.stopped
    assert trace.blame(is_good, stubs={"send": None}, progress=False).step.index == 3


def test_a_safe_tool_is_blamed_when_it_may_run_again(shell, folder):
    shell.run(AGENT + "\n    @vcr.tool(safe=True)\n    def read(): return open('fact.txt').read()")
    (folder / "fact.txt").write_text("bad")
    trace = shell.record("[think(0, []), think(1, []), read(), think(2, [])]")
    (folder / "fact.txt").write_text("good")
    assert trace.blame(is_good, progress=False).verdict == "start"
    assert trace.blame(is_good, rerun=["read"], progress=False).step.name == "read"


def test_workers_find_the_same_step(unlucky):
    found = unlucky(2).blame(is_good, workers=2, progress=False)
    assert found.step.index == 2 and "2 at a time in worker processes" in repr(found)


def test_bad_arguments_are_refused(unlucky, shell):
    trace = unlucky(3)
    for arguments, message in [({"confidence": 95}, "below 1"), ({"output": "x"}, "belongs to one step")]:
        with pytest.raises(vcr.VCRError, match=message):
            trace.blame(is_good, **arguments)
    with pytest.raises(vcr.VCRError, match="no model call"):
        shell.record("['bad']").blame(is_good)
