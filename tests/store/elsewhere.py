"""Ways to come at a run as another process would."""

import multiprocessing
import os
import shutil
import subprocess
import sys
import traceback
import warnings
import zipfile
from pathlib import Path
from textwrap import dedent

import agentvcr_nb as vcr
from agentvcr_nb.traces import catalog

ROOT = Path(__file__).parents[2]


def reopened(ref, **options):
    """From the store, though this process has it in memory."""
    catalog.of_this_process.made.clear()
    catalog.of_this_process.unsaved.clear()
    return vcr.load(ref, **options)


def python(code, **environment):
    """What a new process prints. It has `vcr` and `shop`, and knows no secret."""
    start = "import agentvcr_nb as vcr\nfrom tests.store import shop\n"
    path = os.pathsep.join([str(ROOT), os.getcwd()])
    done = subprocess.run(
        [sys.executable, "-c", start + dedent(code)],
        env={**os.environ, "PYTHONPATH": path, **environment},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


class Child:
    """A forked process that runs a function."""

    def __init__(self, function, *args):
        self._results, sink = multiprocessing.Pipe(duplex=False)

        def main():
            try:
                sink.send((True, function(*args)))
            except BaseException:
                sink.send((False, traceback.format_exc()))

        self.process = multiprocessing.get_context("fork").Process(target=main)
        with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
            self.process.start()
        sink.close()

    def result(self):
        worked, value = self._results.recv()
        self.process.join()
        assert worked, value
        return value


def members(file):
    with zipfile.ZipFile(file) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def file_bytes(file):
    """An `.avcr` file as it is, and unpacked."""
    return Path(file).read_bytes() + b"".join(members(file).values())


def write_members(file, contents):
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in contents.items():
            archive.writestr(name, data)


def copied_store(sample, request):
    """The location of a new store with the contents of one in `samples/`. A `.sql` file is for PostgreSQL."""
    file = Path(__file__).with_name("samples") / sample
    if file.suffix == ".sqlite":
        return shutil.copy(file, ".")
    url = request.getfixturevalue("postgres").empty_store()
    import psycopg

    with psycopg.connect(url) as connection:
        connection.execute(file.read_text())
    return url
