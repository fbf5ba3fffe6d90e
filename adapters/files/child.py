"""The parsing process. A line of JSON and a file's bytes come in, and lines of JSON go out.

The first describes the document, and each further one is a page of its blocks.
"""

import json
import os
import resource
import signal
import sys
import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from operator import attrgetter
from typing import Any

from adapters.files import refusals
from adapters.files.formats.detect import read
from adapters.files.formats.outline import File
from core.base.errors import Problem
from core.base.outside.documents import Block

# Without their names, which would slow the reading of a long table.
_FIELDS = attrgetter("text", "where", "headings", "kind", "parents", "marker", "links")


def main(parent: int, memory_bytes: int, page_blocks: int) -> None:
    threading.Thread(target=_die_with, args=(parent,), daemon=True).start()
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    with suppress(ValueError):  # macOS has no such cap.
        resource.setrlimit(resource.RLIMIT_AS, (memory_bytes, memory_bytes))
    replies = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # What a library prints must not be taken for a reply.
    while line := sys.stdin.buffer.readline():
        request = json.loads(line)
        content = sys.stdin.buffer.read(request.pop("size"))
        # An unhandled alarm ends the process even inside C code.
        signal.setitimer(signal.ITIMER_REAL, request.pop("seconds"))
        reply, blocks = _reply(File(content=content, **request))
        signal.setitimer(signal.ITIMER_REAL, 0)
        print(json.dumps(reply | {"blocks": len(blocks)}), file=replies)
        for start in range(0, len(blocks), page_blocks):
            page = blocks[start : start + page_blocks]
            print(json.dumps(list(map(_FIELDS, page))), file=replies)
        replies.flush()


def _die_with(parent: int) -> None:
    while os.getppid() == parent:
        time.sleep(0.5)
    os.killpg(os.getpid(), signal.SIGKILL)


def _reply(file: File) -> tuple[dict[str, Any], Sequence[Block]]:
    try:
        parsed = read(file)
    except Problem as problem:
        return {"problem": problem.args}, ()
    except MemoryError:
        return {"problem": refusals.too_large(file.name, "needs too much memory to read").args}, ()
    except Exception:  # Each parser has its own ways to fail on a broken file.
        return {"problem": refusals.damaged(file.name).args}, ()
    dated = parsed.dated.isoformat() if parsed.dated else None
    return {"title": parsed.title, "dated": dated, "notes": parsed.notes}, parsed.blocks


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
