"""A real JupyterLab on loopback, driven through a real Chromium."""

import contextlib
import json
import os
import secrets
import shutil
import socket
import subprocess
import sys
import time
import urllib.request
from pathlib import Path

import nbformat
from playwright.sync_api import expect, sync_playwright

CHECKOUT = Path(__file__).parents[2]
CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
_SETTINGS = {
    "apputils-extension/notification": {"fetchNews": "false", "checkForUpdates": False},
    "apputils-extension/themes": {"adaptive-theme": True},
    "notebook-extension/tracker": {"windowingMode": "none"},
}


@contextlib.contextmanager
def chromium():
    with sync_playwright() as playwright:
        expect.set_options(timeout=30_000)
        browser = playwright.chromium.launch(executable_path=CHROMIUM)
        yield browser
        browser.close()


@contextlib.contextmanager
def jupyterlab(home, *, save_widgets=False):
    settings = {f"@jupyterlab/{name}": values for name, values in _SETTINGS.items()}
    settings["@jupyter-widgets/jupyterlab-manager/plugin"] = {"saveState": save_widgets}
    for name, values in settings.items():
        file = home / "settings" / f"{name}.jupyterlab-settings"
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(json.dumps(values))
    (home / "root").mkdir()
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    lab = Lab(f"http://127.0.0.1:{port}", secrets.token_hex(16), home / "root")
    folders = ("JUPYTER_CONFIG_DIR", "JUPYTER_DATA_DIR", "JUPYTER_RUNTIME_DIR", "JUPYTERLAB_WORKSPACES_DIR")
    environment = {
        **{name: value for name, value in os.environ.items() if name != "AGENTVCR_STORE"},
        **{name: str(home / name.lower()) for name in (*folders, "IPYTHONDIR")},
        "JUPYTERLAB_SETTINGS_DIR": str(home / "settings"),
        "JUPYTER_TOKEN": lab.token,
        "PYTHONPATH": str(CHECKOUT),
    }
    command = [
        *(sys.executable, "-m", "jupyterlab", "--no-browser", "--allow-root", "--ip=127.0.0.1"),
        *(f"--port={port}", "--ServerApp.port_retries=0", "--LabApp.expose_app_in_browser=True"),
        "--LabApp.extension_manager=readonly",
        "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
    ]
    with open(home / "server.log", "w") as log:
        server = subprocess.Popen(command, cwd=lab.root, env=environment, stdout=log, stderr=log)
    try:
        while not lab.is_up():
            assert server.poll() is None, (home / "server.log").read_text()
            time.sleep(0.2)
        yield lab
    finally:
        server.terminate()
        # It may never stop if the signal comes while a kernel is starting or shutting down.
        with contextlib.suppress(subprocess.TimeoutExpired):
            server.wait(15)
        server.kill()
        server.wait()


class Lab:
    def __init__(self, url, token, root):
        self.url, self.token, self.root = url, token, root

    def api(self, path, method="GET"):
        request = urllib.request.Request(f"{self.url}/api/{path}?token={self.token}", method=method)
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request) as reply:
            return json.loads(reply.read() or "null")

    def is_up(self):
        with contextlib.suppress(OSError):
            return bool(self.api("status"))

    @contextlib.contextmanager
    def notebook(self, browser, *, watch=None, **options):
        """A new notebook in a folder of its own. `watch` gets the page before it loads."""
        name = secrets.token_hex(4)
        (self.root / name).mkdir()
        kernel = {"kernelspec": {"name": "python3", "display_name": "Python 3"}}
        empty = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell()], metadata=kernel)
        nbformat.write(empty, self.root / name / "agent.ipynb")
        context = browser.new_context(**{"viewport": {"width": 1200, "height": 1100}, **options})
        notebook = Notebook(context.new_page(), self.root / name)
        if watch:
            watch(notebook.page)
        notebook.page.goto(f"{self.url}/doc/workspaces/{name}/tree/{name}/agent.ipynb?token={self.token}")
        notebook.page.wait_for_function(
            "window.jupyterapp?.shell.currentWidget?.sessionContext?.session?.kernel?.status === 'idle'",
            timeout=120_000,
        )
        notebook.page.evaluate("jupyterapp.restored.then(() => jupyterapp.shell.collapseLeft())")
        try:
            yield notebook
        finally:
            context.close()
            for session in self.api("sessions"):
                if session["path"].startswith(name):
                    self.api(f"sessions/{session['id']}", "DELETE")


class Notebook:
    def __init__(self, page, folder):
        self.page, self.folder = page, folder
        self.script_errors = []
        page.on("pageerror", lambda error: self.script_errors.append(error.stack or error.message))

    def start(self, source):
        """Adds a cell and starts it. Returns its output area."""
        at = self.page.evaluate(
            """source => {
                const notebook = jupyterapp.shell.currentWidget.content, at = notebook.widgets.length;
                const cell = {cell_type: "code", source, metadata: {trusted: true}};
                notebook.model.sharedModel.insertCell(at, cell);
                notebook.activeCellIndex = at;
                window.cellDone = jupyterapp.commands.execute("notebook:run-cell");
                return at;
            }""",
            source,
        )
        return self.page.locator(".jp-Notebook .jp-Cell").nth(at).locator(".jp-Cell-outputArea")

    def finish(self):
        return self.page.evaluate("window.cellDone.catch(() => false)")

    def run(self, source, *, fails=False):
        output = self.start(source)
        succeeded = self.finish()
        assert fails or succeeded is not False, output.inner_text()
        return output

    def value(self, expression):
        """A value from the kernel, by way of JSON."""
        output = self.run(f"print(__import__('json').dumps({expression}))")
        expect(output).not_to_have_text("")
        return json.loads(output.locator("pre").inner_text())

    def command(self, name):
        self.page.evaluate("name => jupyterapp.commands.execute(name).then(() => null)", name)
