import pytest

from agentvcr_nb.analysis.graph_layout import layout
from agentvcr_nb.errors import VCRError
from tests.analysis.scripted import Run, refund


def links(graph, kind):
    return [(graph.nodes[e.source].step, graph.nodes[e.target].step) for e in graph.edges if e.kind == kind]


def test_data_flows_from_the_model_to_its_tools_and_back():
    assert links(layout(refund()), "data") == [(0, 1), (1, 2), (2, 3), (3, 4)]


def test_steps_that_only_follow_each_other_are_not_linked():
    run = Run()
    run.tool("find", {"customer": "C-1041", "count": 1})
    run.tool("weather", "sunny all day", {"days": 1})
    run.tool("bill", input={"to": "C-1041"})
    run.model("It is sunny all day. Write a poem.")
    assert links(layout(run), "data") == [(0, 2), (1, 3)]


def test_a_step_is_linked_to_the_one_it_ran_inside():
    run = Run()
    run.tool("inner", parent=run.tool("outer"))
    assert links(layout(run), "call") == [(0, 1)]


def test_an_agent_reaches_over_its_steps_and_has_no_line_to_them():
    run = Run()
    run.tool("inner", parent=run.tool("outer", parent=run.add("agent", "boss")))
    run.tool("after")
    graph = layout(run)
    assert links(graph, "call") == [(1, 2)]
    assert [node.until for node in graph.nodes] == [2, None, None, None]


def test_a_branch_shows_its_own_steps_and_hangs_on_the_run_that_ran_the_step_before():
    run = refund()
    branch = refund(run.branch(2), served=2)
    sibling = refund(run.branch(4), served=4)
    twig = refund(branch.branch(2), served=2)
    graph = layout(twig)
    assert [band.run for band in graph.bands] == [run.id, branch.id, twig.id, sibling.id]
    assert [node.step for node in graph.nodes if node.run == twig.id] == [2, 3, 4]
    forks = {graph.nodes[e.target].run: graph.nodes[e.source] for e in graph.edges if e.kind == "fork"}
    assert (forks[twig.id].run, forks[twig.id].step) == (run.id, 1)


def test_a_large_tree_keeps_this_run_and_says_what_is_left_out():
    run = refund()
    branches = [refund(run.branch(2), served=2) for _ in range(20)]
    graph = layout(branches[0], max_runs=3)
    assert ([band.run for band in graph.bands], graph.hidden_runs) == (
        [run.id, branches[0].id, branches[-1].id],
        18,
    )


def test_a_window_holds_only_its_steps_in_a_bounded_number_of_rows():
    run = Run()
    for n in range(200):
        run.tool(f"tool {n}")
    graph = layout(run, start=50, steps=100)
    assert [node.step for node in graph.nodes] == list(range(50, 150))
    assert (len(graph.rows), graph.rows[-1]) == (17, "others")
    with pytest.raises(VCRError, match="the run has 200"):
        layout(run, start=999)


def test_a_value_that_agents_hand_on_is_linked_to_the_step_that_made_it():
    run = Run()
    run.tool("find", "C-1041", parent=run.add("agent", "first", None, {"customer": "C-1041"}))
    run.tool("bill", input={"to": "C-1041"}, parent=run.add("agent", "second", {"customer": "C-1041"}))
    assert links(layout(run), "data") == [(1, 3)]
