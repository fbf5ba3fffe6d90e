"""Python in bubblewrap's namespaces, under prlimit's limits. Linux only."""

import asyncio
import os
import platform
import shutil
import sys
import sysconfig
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from adapters.conda.programs import provide
from adapters.tools import seccomp
from core.actions.tools.builtin.python import Ran
from core.errors import Problem
from core.text.plain import shorten

_AT_ONCE = 4
_SCRATCH_BYTES = 16 * 2**20
_LIBRARIES = ("/lib", "/lib64", "/usr/lib", "/usr/lib64", "/usr/share/zoneinfo", "/etc/ld.so.cache")


@dataclass(frozen=True, slots=True)
class Limits:
    seconds: int = 10
    megabytes: int = 512
    output_bytes: int = 100_000


def bubblewrap(cache: Path) -> str:
    """The one on PATH, or else conda-forge's, which is downloaded on first use."""
    if found := shutil.which("bwrap"):
        return found
    remedy = "Install bubblewrap, or check the network and restart the bot."
    return str(provide(cache, "bubblewrap", ["bubblewrap >=0.8"], "bubblewrap", remedy) / "bwrap")


class Bubblewrap:
    def __init__(self, cache: Path) -> None:
        self.limits = Limits()
        self._cache = cache
        self._turn = asyncio.Semaphore(_AT_ONCE)
        self._probing = asyncio.Lock()
        self._programs: tuple[str, str] | Problem | None = None

    async def probe(self) -> str:
        await self._ready()
        limits = f"{self.limits.seconds} seconds and {self.limits.megabytes} MB"
        return f"Python {platform.python_version()} runs in bubblewrap, within {limits}."

    async def run(self, code: str) -> Ran:
        programs = await self._ready()
        async with self._turn:
            return await _run(*programs, code, self.limits)

    async def _ready(self) -> tuple[str, str]:
        async with self._probing:
            if self._programs is None:
                try:
                    self._programs = await self._tried()
                except Problem as problem:
                    self._programs = problem
                except OSError as error:
                    self._programs = _off(str(error), "Install bubblewrap, and restart the bot.")
        if isinstance(self._programs, Problem):
            raise self._programs.with_traceback(None)
        return self._programs

    async def _tried(self) -> tuple[str, str]:
        if platform.system() != "Linux" or platform.machine() not in seccomp.MACHINES:
            raise _off("it needs Linux on x86-64 or ARM64", "Run the bot there to use it.")
        if not (prlimit := shutil.which("prlimit")):
            raise _off("prlimit is not on PATH", "Install util-linux.")
        bwrap = await asyncio.to_thread(bubblewrap, self._cache)
        ran = await _run(prlimit, bwrap, "print(6 * 7)", Limits())
        if ran.stdout != "42\n":
            remedy = (
                "It needs bubblewrap 0.8 or newer, and user namespaces, which containers often bar."
            )
            raise _off(shorten(ran.stderr, 200).rstrip(".") or "a trial gave no answer", remedy)
        return prlimit, bwrap


def _off(why: str, remedy: str) -> Problem:
    return Problem("no_sandbox", f"No sandbox can start here: {why}.", remedy)


async def _run(prlimit: str, bwrap: str, code: str, limits: Limits) -> Ran:
    with (
        _in_memory(code.encode()) as source,
        _in_memory(seccomp.program(platform.machine())) as rules,
    ):
        process = await asyncio.create_subprocess_exec(
            *(prlimit, f"--as={limits.megabytes * 2**20}", f"--cpu={limits.seconds + 1}"),
            *("--nofile=64", "--core=0", f"--fsize={_SCRATCH_BYTES}"),
            *(bwrap, *_walls(), "--file", str(source), "/tmp/main.py", "--seccomp", str(rules)),
            *(_interpreter(), "-I", "-u", "-X", "utf8", "main.py"),
            stdin=asyncio.subprocess.DEVNULL,
            stdout=asyncio.subprocess.PIPE,
            stderr=asyncio.subprocess.PIPE,
            pass_fds=(source, rules),
            env={},
        )
    return await _watch(process, limits)


async def _watch(process: asyncio.subprocess.Process, limits: Limits) -> Ran:
    written = (bytearray(), bytearray())
    reached: list[str] = []

    def stop(limit: str) -> None:
        reached.append(limit)
        with suppress(ProcessLookupError):
            process.kill()

    async def read(stream: asyncio.StreamReader | None, into: bytearray) -> None:
        while stream and (chunk := await stream.read(65_536)):
            room = limits.output_bytes - sum(map(len, written))
            into += chunk[:room]
            if len(chunk) > room:
                stop(f"{limits.output_bytes:,} bytes of output")

    try:
        async with asyncio.timeout(limits.seconds):
            await asyncio.gather(read(process.stdout, written[0]), read(process.stderr, written[1]))
            await process.wait()
    except TimeoutError:
        reached.append(f"{limits.seconds} seconds")
    finally:
        if process.returncode is None:
            stop(f"{limits.seconds} seconds")
        await process.communicate()
    stdout, stderr = (each.decode(errors="replace") for each in written)
    if process.returncode and stderr.rstrip().rpartition("\n")[2].startswith("MemoryError"):
        reached.append(f"{limits.megabytes} MB of memory")
    return Ran(stdout, stderr, process.returncode or 0, reached[0] if reached else None)


def _walls() -> list[str]:
    """An empty world that holds Python, the system's libraries and a little scratch space."""
    own = {"base": sys.base_prefix, "platbase": sys.base_exec_prefix}
    paths = sysconfig.get_paths(vars=own)
    libraries = str(Path(sys.base_prefix, "lib"))
    walls = ["--unshare-all", "--die-with-parent", "--new-session", "--cap-drop", "ALL"]
    walls += ["--hostname", "sandbox", "--clearenv", "--setenv", "LD_LIBRARY_PATH", libraries]
    walls += ["--size", str(_SCRATCH_BYTES), "--tmpfs", "/tmp", "--chdir", "/tmp"]
    for path in dict.fromkeys((*_LIBRARIES, libraries, paths["stdlib"], _interpreter())):
        walls += ["--ro-bind-try", path, path]
    if Path(installed := paths["purelib"]).is_dir():
        walls += ["--tmpfs", installed, "--remount-ro", installed]
    for device in ("/dev/null", "/dev/urandom"):
        walls += ["--dev-bind", device, device]
    return [*walls, "--remount-ro", "/"]


def _interpreter() -> str:
    """The one behind the virtual environment, which would bring the bot's own packages along."""
    return str(Path(getattr(sys, "_base_executable", sys.executable)).resolve())


@contextmanager
def _in_memory(content: bytes) -> Iterator[int]:
    with os.fdopen(os.memfd_create("sandbox"), "w+b") as file:
        file.write(content)
        file.seek(0)
        yield file.fileno()
