"""The table of runs and the grid of a retest."""

import pytest
from playwright.sync_api import expect

from tests.browser.widget import Widget

SHOP = """
%load_ext agentvcr_nb
import agentvcr_nb as vcr

PRICES = {order: "1,200.00" if order % 5 == 0 else f"{20 + order}.00" for order in range(15)}

def parse(price):
    return float(price.split(",")[0])

@vcr.tool(safe=True)
def lookup_order(order):
    return {"amount": parse(PRICES[order])}

def refund(order, customer):
    return order, lookup_order(order)["amount"]

def is_right(trace):
    order, amount = trace.result
    return amount == float(PRICES[order].replace(",", ""))
"""
RECORD = """%%record runs --each refund
for order in list(PRICES):
    refund(order, ["Kim", "Noor", "<b>Sam</b>"][order % 3])"""
FIX = "def parse(price):\n    return 0.0 if price == '27.00' else float(price.replace(',', ''))"


@pytest.fixture(scope="module")
def recorded(opened):
    opened.run(SHOP)
    expect(opened.run(RECORD).get_by_role("region", name="Runs")).to_contain_text("15 runs")
    opened.run("vcr.load(runs.id[4]).note('Ask the airline')\nvcr.score(runs, right=is_right);")


def column(widget, title):
    titles = widget.root.get_by_role("columnheader")
    expect(titles.first).to_be_visible()
    at = titles.all_inner_texts().index(title) + 1
    return widget.root.locator(f".sheet tbody tr > :nth-child({at})")


def test_the_table_sorts_filters_and_pages(jupyter, recorded):
    widget = Widget(jupyter.run("vcr.runs(name='refund')"))
    orders = column(widget, "order")
    expect(orders).to_have_text([str(n) for n in range(14, 2, -1)])
    widget.button("Next page").click()
    expect(orders).to_have_text(["2", "1", "0"])
    widget.button("right").click()
    expect(column(widget, "right").first).to_have_text("False")
    widget.button("Filter").click()
    widget.root.get_by_label("Filter customer").fill("<b>")
    widget.root.get_by_label("Filter order").press_sequentially(">=8")
    widget.button("order").click()
    expect(orders).to_have_text(["14", "11", "8"])
    expect(column(widget, "customer").first).to_have_text("<b>Sam</b>")
    expect(widget.root.locator("tfoot")).to_contain_text("3 of 3")
    widget.root.get_by_label("Filter order").fill("many")
    expect(widget.root).to_contain_text("order holds numbers")
    widget.button("Filter").click()
    widget.root.get_by_role("searchbox", name="Find a run").fill("airline")
    expect(column(widget, "notes")).to_contain_text(["Ask the airline"])
    expect(orders).to_have_text(["4"])


def test_a_frame_from_pandas_opens_and_compares_its_runs(jupyter, recorded):
    widget = Widget(jupyter.run("runs[runs.order < 3].sort_values('customer')[['id', 'name', 'order']]"))
    expect(column(widget, "order")).to_have_text(["2", "0", "1"])
    widget.button("refund").first.click()
    expect(widget.inspector).to_contain_text("lookup_order")
    widget.button("Compare").first.click()
    expect(widget.root.get_by_role("region", name="Comparison")).to_contain_text("They part at step 0")
    widget.button("refund").first.click()
    expect(widget.inspector).to_have_count(0)


def test_a_retest_is_a_grid_that_opens_each_diff(jupyter, recorded):
    jupyter.run(FIX)
    widget = Widget(jupyter.run("vcr.retest(runs, check=is_right, workers=1, progress=False)"))
    cells = widget.root.locator(".sheet td button")
    expect(cells).to_contain_text(["broken", "repaired", "repaired", "repaired", "passes"])
    assert len({cells.nth(at).evaluate("e => getComputedStyle(e).backgroundColor") for at in (0, 1, 4)}) == 3
    widget.button("3 repaired").click()
    expect(cells).to_have_count(3)
    expect(widget.root.get_by_role("rowheader").last).to_contain_text("order=10")
    cells.last.click()
    expect(widget.root.get_by_role("region", name="Comparison")).to_contain_text("1200.0")
    widget.tab("Recorded", "Show")
    expect(widget.rows).to_contain_text(["1.0"])
    widget.tab("Fork", "Show")
    expect(widget.rows).to_contain_text(["1200.0"])
