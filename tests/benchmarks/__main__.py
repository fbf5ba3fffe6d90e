"""Runs the benchmarks of docs/benchmarks.md one after another, each in a process of its own.

    python -m tests.benchmarks [--list] [NAME...]

Leave the machine alone meanwhile. To give a benchmark arguments, run it by itself:
python -m tests.benchmarks.NAME
"""

import argparse
import ast
import os
import subprocess
import sys
import time
from pathlib import Path

from tests.machine import ROOT

_NEED_A_MODEL = {"reports", "routing", "verdicts"}


def benchmarks():
    """Each name, with the first line of its description. The other modules here serve these."""
    found = {}
    for path in sorted(Path(__file__).parent.glob("[a-z]*.py")):
        source = path.read_text()
        if '\nif __name__ == "__main__":' in source:
            found[path.stem] = ast.get_docstring(ast.parse(source)).splitlines()[0]
    return found


def main():
    known = benchmarks()
    parser = argparse.ArgumentParser(prog="python -m tests.benchmarks")
    parser.add_argument("names", nargs="*", metavar="NAME", help="all of them unless given")
    parser.add_argument("--list", action="store_true", help="only say what there is")
    asked = parser.parse_args()
    if unknown := [name for name in asked.names if name not in known]:
        parser.error(f"there is no benchmark {unknown[0]}. --list names them.")
    failed = []
    for name in asked.names or known:
        if asked.list:
            print(f"{name:18}{known[name]}")
        elif name in _NEED_A_MODEL and not os.environ.get("INSIGHTGAP_MODEL"):
            print(f"\n## {name} is skipped: it needs INSIGHTGAP_MODEL.")
        elif not succeeds(name, known[name]):
            failed.append(name)
    sys.exit(f"\nFailed: {', '.join(failed)}" if failed else 0)


def succeeds(name, description):
    print(f"\n## {name}: {description}\n", flush=True)
    start = time.monotonic()
    done = subprocess.run([sys.executable, "-m", f"tests.benchmarks.{name}"], cwd=ROOT)
    print(f"\n({name} took {time.monotonic() - start:.0f} s)", flush=True)
    return done.returncode == 0


if __name__ == "__main__":
    main()
