"""A user's project, whose tests run in a pytest of their own."""

import os
import shutil
import subprocess
import sys
from pathlib import Path
from textwrap import dedent

from tests.notebooks import KEY, REFUND_AGENT

CHECKOUT = Path(__file__).parents[2]
AGENT = 'import os\nURL, KEY = os.environ["MODEL_URL"], os.environ["OPENAI_API_KEY"]\n' + REFUND_AGENT


class Project:
    def __init__(self, root, **environment):
        self.root, self.environment = root, environment
        self.write("pytest.ini", "[pytest]\npythonpath = .\n")

    def write(self, name, text):
        (self.root / name).parent.mkdir(parents=True, exist_ok=True)
        (self.root / name).write_text(dedent(text))

    def change(self, name, old, new):
        text = (self.root / name).read_text()
        assert old in text
        self.write(name, text.replace(old, new))

    def lines(self, name="ledger.txt"):
        return (self.root / name).read_text().splitlines() if (self.root / name).exists() else []

    def pytest(self, *arguments, expect, plugins=("-p", "agentvcr_nb.pytest_plugin"), **environment):
        inherited = {k: v for k, v in os.environ.items() if not k.startswith(("PYTEST_", "OPENAI_"))}
        own = {"XDG_DATA_HOME": f"{self.root}-home", "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
        own["COLUMNS"] = "200"
        for cache in self.root.rglob("__pycache__"):  # an edit within the same second would be missed
            shutil.rmtree(cache)
        done = subprocess.run(
            [sys.executable, "-m", "pytest", "-q", f"--basetemp={self.root}-tmp", *plugins, *arguments],
            cwd=self.root,
            env={**inherited, **own, **self.environment, **environment},
            capture_output=True,
            text=True,
        )
        output = done.stdout + done.stderr
        assert done.stdout.strip().rpartition("\n")[2].partition(" in ")[0] == expect, output
        return output

    def record(self, *arguments, **options):
        return self.pytest("--agentvcr=record", *arguments, OPENAI_API_KEY=KEY, **options)

    def colleague(self):
        """A copy in another folder, with another identity and another temporary folder."""
        root = self.root.with_name("colleague")
        shutil.copytree(self.root, root, ignore=shutil.ignore_patterns("*.txt", ".agentvcr"))
        return Project(root, **self.environment)
