"""Keep a release for the upgrade test: python tests/upgrade/keep_release.py [CHECKOUT]

A team uses that checkout's bot, which is then killed in the middle of a research run. What is left
goes to releases/VERSION. The checkout's own code, stand-ins and .venv do all of it.
"""

import os
import sys
from pathlib import Path

HERE = Path(__file__).resolve().parent

if __name__ == "__main__":
    checkout = Path(sys.argv[1] if sys.argv[1:] else HERE.parent.parent).resolve()
    python = checkout / ".venv/bin/python"
    environment = os.environ | {"PYTHONPATH": str(checkout), "PYTHONDONTWRITEBYTECODE": "1"}
    os.execve(python, [python, "-P", HERE / "last_day.py", *sys.argv[2:]], environment)
