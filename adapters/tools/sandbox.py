"""Python in bubblewrap's namespaces, under prlimit's limits. Linux only."""

import asyncio
import errno
import os
import platform
import shutil
import struct
import sys
import sysconfig
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from adapters.conda.programs import provide
from core.base.errors import Problem
from core.base.text.plain import shorten
from core.base.tools.effects import Ran

# The system calls that sandboxed code may not make, as the filter that bubblewrap loads.
#
# Limits on memory and time hold for one process, and the limit on processes does not bind root. So
# no second process or thread can start, and memory that those limits do not count cannot be had.
# Numbers on x86-64 and on AArch64, which has no fork.
_REFUSED = {
    "fork": (57, None),
    "vfork": (58, None),
    "clone": (56, 220),
    "clone3": (435, 435),
    "unshare": (272, 97),
    "socket": (41, 198),
    "memfd_create": (319, 279),
    "memfd_secret": (447, 447),
    "shmget": (29, 194),
    "semget": (64, 190),
    "msgget": (68, 186),
    "io_uring_setup": (425, 425),
    "add_key": (248, 217),
    "request_key": (249, 218),
    "keyctl": (250, 219),
    "ptrace": (101, 117),
    "process_vm_writev": (311, 271),
    "bpf": (321, 280),
    "perf_event_open": (298, 241),
    "userfaultfd": (323, 282),
}
_MACHINES = {"x86_64": (0, 0xC000003E), "aarch64": (1, 0xC00000B7)}  # column, AUDIT_ARCH

_LOAD, _IF_EQUAL, _IF_AT_LEAST, _RETURN = 0x20, 0x15, 0x35, 0x06
_NUMBER, _ARCHITECTURE = 0, 4  # offsets in struct seccomp_data
_ALLOW, _REFUSE = 0x7FFF0000, 0x00050000 | errno.EPERM
_X32 = 0x40000000  # From here on, the same calls have other numbers.

_AT_ONCE = 4
_SCRATCH_BYTES = 16 * 2**20
_LIBRARIES = ("/lib", "/lib64", "/usr/lib", "/usr/lib64", "/usr/share/zoneinfo", "/etc/ld.so.cache")


@dataclass(frozen=True, slots=True)
class SandboxLimits:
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
        self.limits = SandboxLimits()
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
        if platform.system() != "Linux" or platform.machine() not in _MACHINES:
            raise _off("it needs Linux on x86-64 or ARM64", "Run the bot there to use it.")
        if not (prlimit := shutil.which("prlimit")):
            raise _off("prlimit is not on PATH", "Install util-linux.")
        bwrap = await asyncio.to_thread(bubblewrap, self._cache)
        ran = await _run(prlimit, bwrap, "print(6 * 7)", SandboxLimits())
        if ran.stdout != "42\n":
            remedy = (
                "It needs bubblewrap 0.8 or newer, and user namespaces, which containers often bar."
            )
            raise _off(shorten(ran.stderr, 200).rstrip(".") or "a trial gave no answer", remedy)
        return prlimit, bwrap


def _off(why: str, remedy: str) -> Problem:
    return Problem("no_sandbox", f"No sandbox can start here: {why}.", remedy)


async def _run(prlimit: str, bwrap: str, code: str, limits: SandboxLimits) -> Ran:
    with (
        _in_memory(code.encode()) as source,
        _in_memory(_filter(platform.machine())) as rules,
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


async def _watch(process: asyncio.subprocess.Process, limits: SandboxLimits) -> Ran:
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


def _filter(machine: str) -> bytes:
    """Classic BPF. A step is (operation, steps to skip if true, steps to skip if false, value)."""
    column, architecture = _MACHINES[machine]
    refuse = (_RETURN, 0, 0, _REFUSE)
    steps = [(_LOAD, 0, 0, _ARCHITECTURE), (_IF_EQUAL, 1, 0, architecture), refuse]
    steps += [(_LOAD, 0, 0, _NUMBER), (_IF_AT_LEAST, 0, 1, _X32), refuse]
    for numbers in _REFUSED.values():
        if (number := numbers[column]) is not None:
            steps += [(_IF_EQUAL, 0, 1, number), refuse]
    steps.append((_RETURN, 0, 0, _ALLOW))
    return b"".join(struct.pack("=HBBI", *step) for step in steps)
