"""Builds .venv for ./run and ./check. It needs nothing but Python's standard library."""

import fcntl
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
VENV = ROOT / ".venv"


def run(*command: str | Path) -> None:
    # Standard output and input belong to the program that starts next.
    subprocess.run(command, cwd=ROOT, check=True, stdout=sys.stderr, stdin=subprocess.DEVNULL)


def borrow_uv(scratch: Path) -> Path:
    """uv installs in seconds what takes pip minutes, so it is worth fetching for one use."""
    try:
        run(sys.executable, "-m", "venv", scratch)
        python, target = scratch / "bin" / "python", []
    except subprocess.CalledProcessError:  # Debian ships Python without ensurepip.
        python, target = Path(sys.executable), ["--target", str(scratch / "uv")]
    run(python, "-m", "pip", "install", "-q", "-c", "constraints.txt", *target, "uv")
    return (scratch / "uv" if target else scratch) / "bin" / "uv"


def install(purpose: str) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        uv = shutil.which("uv") or shutil.which(VENV / "bin" / "uv") or borrow_uv(Path(scratch))
        if not (VENV / "bin" / "python").exists():
            run(uv, "venv", "--quiet", "--allow-existing", "--python", sys.executable, VENV)
        project = ".[dev]" if purpose == "check" else "."
        pinned = ("--python", VENV, "--constraints", "constraints.txt")
        run(uv, "pip", "install", *pinned, "--compile-bytecode", "--editable", project)
    # Where PYTHONDONTWRITEBYTECODE is set, as in many containers, each start would compile anew.
    run(VENV / "bin" / "python", "-m", "compileall", "-q", "bot", "adapters", "core")
    # The stamp holds the checkout's path, since an environment stops working when it is moved.
    (VENV / f"ready-to-{purpose}").write_text(f"{ROOT}\n")


def main(purpose: str) -> None:
    print("Installing insightgap's Python packages into .venv.", file=sys.stderr)
    with Path(__file__).open() as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        try:
            install(purpose)
        except subprocess.CalledProcessError:
            sys.exit(
                "The installation failed; the reason is above. Check the network, and that Python"
                " has pip or venv (on Debian: apt install python3-venv). Then run this again."
            )


if __name__ == "__main__":
    main(sys.argv[1])
