import shutil

import pytest

from agentvcr_nb.views.figures.flame import flame
from agentvcr_nb.views.figures.graph import graph
from agentvcr_nb.views.figures.growth import growth
from tests.analysis.scripted import ColumnRun, Run, refund

MARKUP = '<a href="/x">$a$</a>'


def test_a_bar_and_a_node_name_their_step():
    run = refund()
    assert sorted(step for trace in flame(run).data for step in trace.customdata) == [0, 1, 2, 3, 4]
    assert [tuple(point) for t in graph(run).data if t.name == "tool" for point in t.customdata] == [
        (1, run.id),
        (3, run.id),
    ]


def test_growth_shows_what_was_paid_apart():
    lines = {trace.name: list(trace.y) for trace in growth(refund(served=2)).data}
    assert lines["context"] == [100, 100, 100]
    assert lines["paid"] == pytest.approx([0, 0.00035, 0.0007])


def test_a_thinned_line_keeps_its_spike():
    sizes = [9999 if n == 4321 else 10 for n in range(9000)]
    (line,) = growth(ColumnRun(kind=["llm_call"] * 9000, input_tokens=sizes)).data
    assert len(line.y) <= 1000
    assert line.x[line.y.index(9999)] == 4321


@pytest.mark.parametrize("draw", [flame, graph, growth, lambda run: flame(run, "cost")])
def test_an_empty_figure_says_why(draw):
    assert "step" in draw(Run()).layout.annotations[0].text


def test_a_run_with_no_prices_points_to_tokens():
    run = Run()
    run.model("hi", model="home-made")
    assert "by='tokens'" in flame(run, "cost").layout.annotations[0].text


def test_recorded_text_stays_text_in_a_browser():
    api = pytest.importorskip("playwright.sync_api")
    if not (chromium := shutil.which("chromium")):
        pytest.skip("needs Chromium")
    run = Run(name=MARKUP)
    run.tool(MARKUP, MARKUP, took=9)
    run.model("hi", agent=MARKUP)
    with api.sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=chromium).new_page()
        figures = (draw(run) for draw in (flame, graph, growth))
        page.set_content(
            "".join(f.to_html(full_html=False, include_plotlyjs=n == 0) for n, f in enumerate(figures))
        )
        for place in (".gtitle", ".bartext", ".ytick", ".legendtext"):
            api.expect(page.locator(place, has_text=MARKUP).first).to_be_attached(timeout=60_000)
        page.locator(".bartext", has_text=MARKUP).hover(force=True)
        api.expect(page.locator(".hovertext")).to_contain_text(MARKUP, timeout=60_000)
        assert page.locator("svg a").count() == 0
