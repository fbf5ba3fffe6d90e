"""Postgres's programs: getting them, and running them as a user whom they accept."""

import fcntl
import os
import pwd
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from core.errors import Problem

MAJOR = "18"  # for new clusters; an existing one keeps the version that made it
ELSEWHERE = "Or set DATABASE_URL to a Postgres server with pgvector."


@contextmanager
def locked(file: Path) -> Iterator[None]:
    file.parent.mkdir(parents=True, exist_ok=True)
    with file.open("a") as handle:
        fcntl.flock(handle, fcntl.LOCK_EX)
        yield


def installed(cache: Path, major: str = MAJOR) -> Path:
    """The folder of the programs, which are downloaded on first use."""
    prefix = cache / f"postgres-{major}"
    with locked(cache / "postgres.lock"):
        if not (prefix / "complete").exists():
            print(f"Downloading Postgres {major} with pgvector (once).", file=sys.stderr)
            module = [sys.executable, "-P", "-m", "adapters.postgres.download"]
            command = [*module, major, str(prefix), str(cache / "conda")]
            if subprocess.run(command, stdin=subprocess.DEVNULL, stdout=2).returncode:
                raise Problem(
                    "download_failed",
                    "Postgres could not be downloaded from conda-forge.",
                    f"Check the network and run this again. {ELSEWHERE}",
                )
            (prefix / "complete").touch()
    return prefix / "bin"


def unprivileged() -> tuple[list[str], int]:
    """Postgres refuses root. Gives what to put before its commands, and who must own its files."""
    if os.geteuid() != 0:
        return [], os.geteuid()
    nobody = pwd.getpwnam("nobody")
    namespace = ["unshare", "--user", f"--map-user={nobody.pw_uid}", f"--map-group={nobody.pw_gid}"]
    if _works(namespace):
        return namespace, 0
    # Containers often bar namespaces. The one capability lets the server reach into root's home.
    other_user = [
        *("setpriv", f"--reuid={nobody.pw_uid}", f"--regid={nobody.pw_gid}", "--clear-groups"),
        *("--securebits=+no_setuid_fixup", "--inh-caps=-all,+dac_override"),
        "--ambient-caps=+dac_override",
    ]
    if _works(other_user):
        return other_user, nobody.pw_uid
    raise Problem(
        "root_refused",
        "Postgres does not run as root, and neither unshare nor setpriv works here.",
        f"Run insightgap as an ordinary user. {ELSEWHERE}",
    )


def _works(prefix: list[str]) -> bool:
    try:
        return subprocess.run([*prefix, "true"], capture_output=True).returncode == 0
    except OSError:
        return False
