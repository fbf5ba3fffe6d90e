"""The embedded cluster. It has no TCP port, and stays up between commands until it is stopped."""

import fcntl
import hashlib
import os
import shutil
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

import psycopg
from psycopg.conninfo import make_conninfo

from adapters.conda.programs import locked
from adapters.postgres.programs import ELSEWHERE, MAJOR, installed, unprivileged
from core.errors import Problem

_SOCKET = ".s.PGSQL.5432"
_LONGEST_SOCKET_PATH = 100


class Cluster:
    def __init__(self, home: Path, cache: Path) -> None:
        self._folder = home.resolve() / "postgres"
        self._data = self._folder / "data"
        self._log = self._folder / "server.log"
        self._cache = cache

    @contextmanager
    def in_use(self) -> Iterator[str]:
        """Start it if need be, and give its address. `stop` refuses until the block ends."""
        with self._users() as users:
            fcntl.flock(users, fcntl.LOCK_SH)
            self.start()
            yield self.url

    @property
    def url(self) -> str:
        host = str(self._socket_folder())
        return make_conninfo(host=host, port=5432, user="insightgap", dbname="postgres")

    def start(self) -> None:
        if self._state() == "ready":
            return
        with locked(self._folder / "start.lock"):
            while self._state() in ("starting", "stopping"):
                time.sleep(0.1)
            if self._state() == "ready":
                return
            if not self._data.exists():
                self._create()
            self._launch()

    def stop(self) -> bool:
        """False if it was not running."""
        if self._state() is None:
            return False
        with self._users() as users:
            try:
                fcntl.flock(users, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise _in_use() from None
            if self._has_clients():
                raise _in_use()
            self.control("stop", "--mode=fast")
        return True

    def control(self, *arguments: str) -> None:
        self._run("pg_ctl", self._data, *arguments, f"--log={self._log}", "--timeout=120")

    def _users(self) -> TextIO:
        try:
            self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            return (self._folder / "users.lock").open("a")
        except OSError as error:
            raise Problem(
                "bad_home",
                f"The database cannot be kept in {self._folder.parent}: {error.strerror}.",
                "Set INSIGHTGAP_HOME to a folder that you may write to.",
            ) from error

    def _has_clients(self) -> bool:
        others = "backend_type = 'client backend' AND pid <> pg_backend_pid()"
        with psycopg.connect(self.url, autocommit=True) as db:
            for _ in range(10):  # The backends of a command that just ended linger for a moment.
                if not db.execute(f"SELECT 1 FROM pg_stat_activity WHERE {others}").fetchone():
                    return False
                time.sleep(0.1)
        return True

    def _state(self) -> str | None:
        """The server's own word for its state. A pid file outlives a crash, but no socket answers."""
        try:
            with socket.socket(socket.AF_UNIX) as probe:
                probe.connect(str(self._socket_folder() / _SOCKET))
            lines = (self._data / "postmaster.pid").read_text().splitlines()
        except OSError:
            return None
        return lines[7].strip() if len(lines) > 7 else "starting"

    def _socket_folder(self) -> Path:
        beside = self._folder / "socket"
        path = os.fsencode(beside / _SOCKET)
        # To Postgres a comma separates folders.
        if len(path) <= _LONGEST_SOCKET_PATH and not set(b",\"'\\") & set(path):
            return beside
        short = Path("/tmp") / f"insightgap-{hashlib.sha256(path).hexdigest()[:16]}"
        short.mkdir(mode=0o700, exist_ok=True)
        if short.lstat().st_uid != os.geteuid():
            raise Problem(
                "bad_home",
                f"The database's socket folder {short} belongs to another user.",
                "Remove that folder, or set INSIGHTGAP_HOME to a shorter path.",
            )
        return short / "socket"

    def _create(self) -> None:
        installed(self._cache)
        print(f"Creating the database in {self._folder}.", file=sys.stderr)
        draft = self._folder / "data.new"  # An interrupted start must not leave half a cluster.
        shutil.rmtree(draft, ignore_errors=True)
        draft.mkdir(mode=0o700)
        self._run(
            "initdb",
            draft,
            *("--username=insightgap", "--auth=trust", "--encoding=UTF8", "--locale=C"),
            *("--locale-provider=builtin", "--builtin-locale=C.UTF-8"),
            *("--set=listen_addresses=", "--set=max_connections=300"),
        )
        with (draft / "postgresql.conf").open("a") as settings:
            settings.write("include_if_exists = 'socket.conf'\n")
        draft.rename(self._data)

    def _launch(self) -> None:
        sockets = self._socket_folder()
        sockets.mkdir(mode=0o700, exist_ok=True)
        # No server answers, so these are left from a crash. After a reboot their process id may
        # belong to some other program, and Postgres would then refuse to start.
        if not self._postmaster_alive():
            (self._data / "postmaster.pid").unlink(missing_ok=True)
            (sockets / f"{_SOCKET}.lock").unlink(missing_ok=True)
        (self._data / "socket.conf").write_text(f"unix_socket_directories = '\"{sockets}\"'\n")
        self.control("start")

    def _postmaster_alive(self) -> bool:
        """True when unsure. A server works in its data folder, which /proc shows on Linux."""
        try:
            pid = int((self._data / "postmaster.pid").read_text().split()[0])
            return Path(f"/proc/{pid}/cwd").readlink() == self._data
        except (FileNotFoundError, IndexError, ValueError):
            return not Path("/proc/self").exists()
        except OSError:
            return True

    def _run(self, program: str, data: Path, *arguments: str) -> None:
        version = data / "PG_VERSION"
        programs = installed(
            self._cache, version.read_text().strip() if version.exists() else MAJOR
        )
        prefix, owner = unprivileged()
        if data.stat().st_uid != owner:
            for path in (data, *data.rglob("*"), *self._folder.glob("server.log")):
                os.lchown(path, owner, os.getegid())
        done = subprocess.run(
            [*prefix, programs / program, f"--pgdata={data}", *arguments],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            cwd="/",
            env={"PATH": os.environ.get("PATH", os.defpath)},  # no tokens, and no PGPORT
            start_new_session=True,
        )
        if done.returncode:
            raise Problem(
                "database_failed",
                f"The embedded Postgres failed: {' '.join(done.stderr.split())}",
                f"See {self._log}. {ELSEWHERE}",
            )


def _in_use() -> Problem:
    return Problem(
        "database_in_use",
        "Another process is using the embedded database.",
        "Stop insightgap's serve, worker and chat processes first, then run this again.",
    )
