import subprocess
import sys

import psutil
import pytest

from adapters.files.parser import Limits
from adapters.files.reader import Documents
from core.base.errors import Problem
from tests.adapters.files.samples import docx_of, long_pdf, pdf_of


def parsers(process):
    return [child for child in process.children() if "adapters.files.child" in child.cmdline()]


@pytest.mark.parametrize(
    ("name", "content", "code"),
    [
        ("a.txt", b" \n", "empty"),
        ("a.pdf", b"%PDF-1.4\nbroken", "damaged"),
        ("a.docx", docx_of("<p/>")[:80], "damaged"),
        ("b.pdf", pdf_of([None]), "scanned"),
        ("a.png", b"\x89PNG\r\n", "unsupported"),
        ("a.html", b"<title>Log in</title><input type=password>", "sign_in_page"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
async def test_a_bad_file_is_refused_by_name_and_the_next_is_read(documents, name, content, code):
    with pytest.raises(Problem, match=name) as refusal:
        await documents.parse(name, content)
    assert refusal.value.code == code
    assert (await documents.parse("next.txt", b"Fine")).blocks[0].text == "Fine"


async def test_a_batch_shares_one_process_that_holds_no_secrets(documents, monkeypatch):
    monkeypatch.setenv("SLACK_BOT_TOKEN", "made-up")
    before = set(parsers(psutil.Process()))
    await documents.parse("a.txt", b"One")
    (child,) = set(parsers(psutil.Process())) - before
    await documents.parse("b.txt", b"Two")
    assert set(parsers(psutil.Process())) - before == {child}
    assert "SLACK_BOT_TOKEN" not in child.environ()


async def test_a_file_that_takes_too_long_is_refused(fetcher):
    documents = Documents(limits=Limits(seconds=0.01))
    with pytest.raises(Problem, match=r"takes over 0\.01 seconds"):
        await documents.parse("long.pdf", long_pdf(50))


def test_the_parser_ends_when_the_bot_is_killed():
    script = (
        "import asyncio; from adapters.files.parser import *; p = Parsers(Limits());"
        "asyncio.run(p.parse('a', b'text', '')); print(flush=True); input()"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", script], **pipes) as bot:
        bot.stdout.readline()
        (child,) = parsers(psutil.Process(bot.pid))
        bot.kill()
    _, alive = psutil.wait_procs([child], timeout=5)
    assert all(process.status() == psutil.STATUS_ZOMBIE for process in alive)


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the cap")
async def test_a_file_that_needs_too_much_memory_is_refused(fetcher):
    documents = Documents(limits=Limits(memory_bytes=250 * 2**20))
    with pytest.raises(Problem, match="too much memory"):
        await documents.parse("lists.json", b"[" + b"[]," * 5_000_000 + b"[]]")
    assert (await documents.parse("next.txt", b"Fine")).blocks[0].text == "Fine"
    await documents.close()
