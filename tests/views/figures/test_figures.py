import re
import shutil

import pytest

import agentvcr_nb as vcr
from agentvcr_nb.views.assets import bundle
from agentvcr_nb.views.figures import style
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


def team():
    """A boss, inside which a writer makes two calls of 110 tokens and a critic one of 550."""
    run = Run()
    run.add("agent", "boss", at=0, took=10, agent="boss")
    run.add("agent", "writer", at=0, took=4, agent="writer", parent=0)
    run.model("a", at=0, took=1, agent="writer", parent=1)
    run.model("b", at=1, took=2, agent="writer", parent=1)
    run.model("c", at=4, took=6, agent="critic", parent=0, tokens=(500, 50))
    return run


@pytest.mark.parametrize(
    ("by", "shares"),
    [
        ("time", ["6.0 s, 67% of the time in calls", "3.0 s, 33%"]),
        ("tokens", ["550 tokens, 71%", "220 tokens, 29%"]),
        ("cost", ["&#36;0.00175, 71%", "&#36;0.000700, 29%"]),
    ],
)
def test_the_flame_gives_each_agents_share(by, shares):
    figure = flame(team(), by)
    assert [name.strip() for name in figure.layout.yaxis2.ticktext] == ["critic", "writer"]
    assert list(figure.data[-1].text) == shares


def test_many_agents_are_counted_together_and_none_is_lost():
    run = Run()
    for n in range(9):
        run.model("hi", agent=f"agent {n}", tokens=(100 * (n + 1), 0))
    figure = flame(run, "tokens")
    assert sum(figure.data[-1].x) == 4500 and "4 others  " in figure.layout.yaxis2.ticktext
    assert sum(len(line.x) for line in growth(run).data if line.yaxis is None) == 9


def test_the_graph_has_amounts_and_a_band_in_place_of_an_agents_lines():
    figure = graph(team())
    ticks = [re.sub("<.*?>", "", tick) for tick in figure.layout.yaxis.ticktext]
    assert "boss  1 call · 10.0 s · &#36;0.00245  " in ticks
    assert "writer / gpt-4o  2 calls · 3.0 s · &#36;0.000700  " in ticks
    assert "3 model calls, 770 tokens" in figure.layout.title.text
    lines = {trace.name: list(trace.x) for trace in figure.data if trace.mode == "lines"}
    assert lines == {"while it ran": [0, 4, None, 1, 3, None]}


def test_growth_has_a_line_for_each_role_of_one_agent(server):
    import openai

    client = openai.OpenAI(base_url=f"{server.url}/v1", api_key="unused")

    @vcr.track
    def talk():
        for who in ("a customer", "a clerk", "a customer"):
            said = [{"role": "system", "content": f"You are {who}."}, {"role": "user", "content": "Hi"}]
            client.chat.completions.create(model="gpt-4o", messages=said)

    talk()
    lines = {line.name.partition(",")[0]: list(line.x) for line in vcr.last().growth().data}
    assert (lines["customer (2 calls"], lines["clerk (1 call"]) == ([0, 2], [1])


@pytest.mark.parametrize("draw", [flame, graph, growth])
def test_a_figure_has_the_widgets_colours_and_reads_on_light_and_dark(draw):
    def light(colour):
        parts = [(part / 255 + 0.055) / 1.055 for part in bytes.fromhex(colour[1:])]
        return 0.05 + sum(
            share * part**2.4 for share, part in zip((0.2126, 0.7152, 0.0722), parts, strict=True)
        )

    figure = draw(refund())
    assert figure.layout.paper_bgcolor == figure.layout.plot_bgcolor == style.CLEAR
    ink = light(figure.layout.font.color)
    assert min(light("#ffffff") / ink, ink / light("#111111")) > 4
    for colour in set(re.findall("#[0-9a-f]{6}", str(figure.to_dict()["data"]))) - {
        style.INK,
        style.ON_COLOUR,
    }:
        assert colour in bundle("style.css")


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
