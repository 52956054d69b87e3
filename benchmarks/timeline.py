"""What the timeline costs, in a real Chromium on a real JupyterLab, on real recordings.

    python -m benchmarks.timeline
    python -m benchmarks.timeline --export [OTHER_CHECKOUT]

Exits with 1 if a target is missed. A scrub is timed in the page, from the slider's event to the frame
after the inspector shows that step, beside the same round trip of a widget that does nothing.

With --export it takes the CPU time of an HTML export of 849 steps, in this checkout and in the other.
"""

import os
import random
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from playwright.sync_api import expect

from tests.browser.agents import NEWSROOM, RESEARCH
from tests.browser.lab import CHECKOUT, chromium, jupyterlab
from tests.browser.widget import Widget

SCRUBS = 60
RUNS = {
    847: (RESEARCH, "research(847)"),
    858: (NEWSROOM, "newsroom(39)"),
    100_000: (
        "%load_ext agentvcr_nb\nimport agentvcr_nb as vcr\n"
        "@vcr.tool\ndef fetch(page):\n    return {'page': page, 'text': f'The text of page {page}'}",
        "for page in range(100_000):\n    fetch(page)",
    ),
}
ECHO = '''
import anywidget
class Echo(anywidget.AnyWidget):
    _esm = """export default {render({model, el}) {
        let heard;
        model.on("msg:custom", () => heard());
        window.echo = () => new Promise(done => { heard = done; model.send({}); });
        el.textContent = "ready";
    }}"""
echo = Echo()
echo.on_msg(lambda *_: echo.send({}))
echo
'''
SCRUB = """async (root, step) => {
    const slider = root.querySelector("[type=range]"), inspector = root.querySelector(".inspector");
    const timed = async work => {
        await new Promise(done => setTimeout(done, 200));
        const began = performance.now();
        await work();
        await new Promise(requestAnimationFrame);
        return performance.now() - began;
    };
    const scrub = () => new Promise(done => {
        const shown = new MutationObserver(() => inspector.dataset.step == step && done(shown.disconnect()));
        shown.observe(inspector, {attributes: true});
        slider.value = step;
        slider.dispatchEvent(new Event("input", {bubbles: true}));
    });
    return [await timed(scrub), await timed(window.echo)];
}"""

EXPORT = """
import time, team, agentvcr_nb as vcr
team.TURNS.update(researcher=1, critic=1, writer=1)
team.record().export("run.html")  # so that no import is timed
team.TURNS.update(researcher=120, critic=120, writer=183)
trace = vcr.load(team.record().id)
assert len(trace) == 849
began = time.process_time()
trace.export("run.html")
print(time.process_time() - began)
"""


def export_time(checkout):
    path = os.pathsep.join(map(str, [Path(checkout).resolve(), CHECKOUT / "tests" / "browser"]))
    with tempfile.TemporaryDirectory() as home:
        environment = {**os.environ, "PYTHONPATH": path, "AGENTVCR_STORE": home}
        seconds = float(subprocess.check_output([sys.executable, "-c", EXPORT], cwd=home, env=environment))
        size = (Path(home) / "run.html").stat().st_size
    print(f"{seconds:5.1f} s of CPU, {size / 1e6:.1f} MB  {checkout}")
    return seconds


def compare_exports(other=None):
    own = export_time(CHECKOUT)
    if other is None:
        return True
    ratio = own / export_time(other)
    print(f"{ratio:5.2f} of the other's time  (target 0.2, of commit e04027e)")
    return ratio <= 0.2


def saved_size(notebook):
    notebook.command("docmanager:save")
    return (notebook.folder / "agent.ipynb").stat().st_size


def measure(lab, browser, steps):
    received = []

    def watch(page):
        page.on(
            "websocket", lambda socket: socket.on("framereceived", lambda frame: received.append(len(frame)))
        )

    setup, cell = RUNS[steps]
    with lab.notebook(browser, watch=watch) as notebook:
        notebook.run(setup)
        before = saved_size(notebook)
        expect(Widget(notebook.run(f"%%record trace\n{cell}")).status).to_have_text("ok")
        saved = saved_size(notebook) - before
        assert "agentvcr_nb.views" in (notebook.folder / "agent.ipynb").read_text(), (
            "no widget state was saved"
        )
        assert notebook.value("len(trace)") == steps

        notebook.command("notebook:clear-all-cell-outputs")
        expect(notebook.run(ECHO)).to_contain_text("ready")
        received.clear()
        widget = Widget(
            notebook.run("from agentvcr_nb.views.timeline import Timeline\nTimeline(vcr.load('trace'))")
        )
        widget.shows(0)
        notebook.page.wait_for_timeout(1000)
        opened = sum(received)
        places = random.Random(0).sample(range(1, steps), SCRUBS)
        scrubs, echoes = zip(*(widget.root.evaluate(SCRUB, step) for step in places), strict=True)

    median, slow = statistics.median(scrubs), statistics.quantiles(scrubs, n=20)[-1]
    echo = statistics.median(echoes)
    print(f"{steps:,} steps")
    print(f"  sent on opening      {opened / 1000:6.0f} KB  (target 500)")
    print(f"  added to the .ipynb  {saved / 1000:6.0f} KB  (target 200; widget state saved)")
    print(f"  scrub, median        {median:6.0f} ms  (target 100; {median / echo:.1f} x an empty round trip)")
    print(f"  scrub, 95th centile  {slow:6.0f} ms")
    print(f"  load average         {os.getloadavg()[0]:6.1f}     on {os.cpu_count()} cores")
    return opened < 500_000 and saved < 200_000 and median < 100


if __name__ == "__main__":
    if sys.argv[1:2] == ["--export"]:
        sys.exit(not compare_exports(*sys.argv[2:]))
    with (
        tempfile.TemporaryDirectory() as home,
        chromium() as browser,
        jupyterlab(Path(home), save_widgets=True) as lab,
    ):
        met = [measure(lab, browser, steps) for steps in RUNS]
    sys.exit(not all(met))
