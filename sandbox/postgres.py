"""A real PostgreSQL server on loopback, in a temporary folder."""

import os
import shutil
import signal
import subprocess
import time
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Self
from uuid import uuid4

import psycopg

from .loopback import free_address

PASSWORD = "not-a-real-password"
PATIENCE = 60.0


def programs() -> Path | None:
    """The folder with the server's programs. Debian keeps them off the PATH."""
    debians = Path("/usr/lib/postgresql").glob("*/bin/initdb")
    found = shutil.which("initdb") or max(debians, default="")
    return Path(found).resolve().parent if found else None


class Postgres:
    """`durable=False` is quicker, and survives the server's crash but not the machine's."""

    def __init__(self, *, durable: bool = True) -> None:
        self._address = free_address()
        self._durable = durable
        self._user = "nobody" if os.geteuid() == 0 else None  # The server refuses to run as root.
        self._server: subprocess.Popen[bytes] | None = None

    def __enter__(self) -> Self:
        self._folder = TemporaryDirectory(dir="/tmp", prefix="wakeline-postgres-")
        Path(self._folder.name, "password").write_text(PASSWORD)
        if self._user:
            shutil.chown(self._folder.name, self._user)
        options = "--username=wakeline --pwfile=password --auth=scram-sha-256 --encoding=UTF8"
        if self._spawn("initdb", *options.split(), "--no-locale", "--no-sync").wait():
            raise RuntimeError(f"initdb failed:\n{self.log}")
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()
        self._folder.cleanup()

    @property
    def log(self) -> str:
        return Path(self._folder.name, "log").read_text()

    def url(self, database: str = "postgres") -> str:
        return f"postgresql://wakeline:{PASSWORD}@{self._address}/{database}"

    def new_database(self) -> str:
        """The URL of an empty one."""
        name = f"test_{uuid4().hex}"
        with psycopg.connect(self.url(), autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name} STRATEGY file_copy")
        return self.url(name)

    def start(self) -> None:
        host, port = self._address.split(":")
        quick = () if self._durable else ("-F",)
        self._server = self._spawn("postgres", "-h", host, "-p", port, "-k", "", *quick)
        deadline = time.monotonic() + PATIENCE
        while self._server.poll() is None and time.monotonic() < deadline:
            try:
                return psycopg.connect(self.url()).close()
            except psycopg.OperationalError:
                time.sleep(0.05)
        raise RuntimeError(f"PostgreSQL did not start:\n{self.log}")

    def stop(self) -> None:
        """As in a crash: connections break, and the next start has to recover."""
        if self._server:
            self._server.send_signal(signal.SIGQUIT)
            self._server.wait()

    def _spawn(self, program: str, *arguments: str) -> subprocess.Popen[bytes]:
        if not (folder := programs()):
            raise RuntimeError("PostgreSQL's server is not installed")
        with Path(self._folder.name, "log").open("ab") as log:
            return subprocess.Popen(
                [folder / program, "-D", "data", *arguments],
                cwd=self._folder.name,
                env={"PATH": os.defpath},
                user=self._user,
                stdout=log,
                stderr=log,
            )
