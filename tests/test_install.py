"""The package installs from a wheel and from a git URL with no node, and works outside the checkout."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.notebooks import RECORD, Kernel, refund_agent

ROOT = Path(__file__).parent.parent


def run(*command, path):
    subprocess.run([str(word) for word in command], check=True, env={**os.environ, "PATH": str(path)})


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_installed_copy_records_and_forks(folder, server, ledger, source):
    if source == "git" and not (ROOT / ".git").exists():
        pytest.skip("not a git checkout")
    tools, target = folder / "bin", folder / "site-packages"
    tools.mkdir()
    (tools / "git").symlink_to(shutil.which("git"))
    wanted = f"git+{ROOT.as_uri()}"
    if source == "wheel":
        run(sys.executable, "-m", "build", "--outdir", folder / "dist", ROOT, path=tools)
        (wanted,) = (folder / "dist").glob("*.whl")
    run(sys.executable, "-m", "pip", "install", "-q", "--no-deps", "--target", target, wanted, path=tools)

    kernel = Kernel(folder, PYTHONPATH=str(target))
    try:
        assert Path(kernel.value("vcr.__file__")).is_relative_to(target)
        kernel.run(refund_agent(server))
        assert "application/vnd.jupyter.widget-view+json" in kernel.run(RECORD).displays[0]
        fork = """trace.fork(2, state={"policy['limit']": 50}).resume(allow=["issue_refund"]).result"""
        assert (kernel.value(fork), ledger.lines) == ("Refunded 50", ["992 120", "992 50"])
    finally:
        kernel.close()
