"""A PostgreSQL server of the tests' own, in a temporary folder."""

import os
import shutil
import socket
import subprocess
import tempfile
import uuid
from pathlib import Path

PASSWORD = "pg-pass-4f9a1c7e"


def find_programs():
    folders = sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True)
    if shutil.which("pg_config"):
        folders.insert(0, Path(subprocess.check_output(["pg_config", "--bindir"], text=True).strip()))
    return next((folder for folder in folders if (folder / "initdb").exists()), None)


class Server:
    def __init__(self, programs):
        self._programs = programs
        self._folder = Path(tempfile.mkdtemp(prefix="agentvcr-pg-"))
        # It refuses to run as root.
        self._user = "nobody" if os.geteuid() == 0 else None
        (self._folder / "password").write_text(PASSWORD)
        if self._user:
            shutil.chown(self._folder, self._user)
            shutil.chown(self._folder / "password", self._user)
        with socket.create_server(("127.0.0.1", 0)) as free:
            self.port = free.getsockname()[1]
        self._run(
            "initdb",
            "--no-sync",
            "-U",
            "vcr",
            "-A",
            "password",
            "--pwfile=password",
            "-E",
            "UTF8",
            "--locale=C",
        )
        self.running = False

    def _run(self, program, *arguments):
        command = [self._programs / program, "-D", "data", *arguments]
        done = subprocess.run(command, cwd=self._folder, user=self._user, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr

    def start(self):
        if not self.running:
            options = f"-p {self.port} -h 127.0.0.1 -k '' -c fsync=off -c shared_buffers=16MB"
            self._run("pg_ctl", "start", "-w", "-l", "log", "-o", options)
            self.running = True

    def stop(self):
        if self.running:
            self._run("pg_ctl", "stop", "-w", "-m", "fast")
            self.running = False

    def remove(self):
        self.stop()
        shutil.rmtree(self._folder)

    def empty_store(self):
        """The URL of a new schema."""
        import psycopg

        self.start()
        url, schema = f"postgresql://vcr:{PASSWORD}@127.0.0.1:{self.port}/postgres", f"t{uuid.uuid4().hex}"
        with psycopg.connect(url, autocommit=True) as connection:
            connection.execute(f"CREATE SCHEMA {schema}")
        return f"{url}?options=-csearch_path%3D{schema}"
