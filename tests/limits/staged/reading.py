"""Documents and the web, where a try needs another endpoint or less time."""

import os

import pytest

from adapters.connectors import github
from adapters.files import pages
from adapters.files.formats import detect, pdf
from adapters.files.formats.outline import File
from adapters.sources import arxiv
from adapters.sources.reader import Endpoints, Sources
from adapters.web.fetcher import Fetcher
from adapters.web.search import providers
from core.base.errors import Problem
from tests.adapters.files.samples import lines, long_pdf, pdf_of
from tests.adapters.sources.conftest import NotingPacer
from tests.adapters.web.search.test_providers import failure, search_with
from tests.knowledge.documents.test_github import LINK, push, reader_bot

__all__ = ["reader_bot"]


async def test_files_under_a_github_path(reader_bot, site):
    push(site, **{f"owl{n}": f"Owl {n} hunts." for n in range(github._MOST_FILES + 1)})
    assert "over 20,000 files" in (await reader_bot.run(f"docs add {LINK}"))["error"]["cause"]
    assert len(site.visits) < 5


def test_the_time_for_ocr(monkeypatch, tmp_path):
    """With a Tesseract that never ends. The first page uses up the file's time too."""
    (tmp_path / "tesseract").write_text(
        f'#!/bin/sh\n[ "$1" = --list-langs ] && exit\necho >> {tmp_path}/calls\nexec sleep 600\n'
    )
    (tmp_path / "tesseract").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)
    monkeypatch.setattr(pdf, "_PAGE_SECONDS", 1)
    content = pdf_of([lines("Hi"), *[None] * 50])

    parsed = detect.read(File(name="a.pdf", content=content, media_type="", ocr_seconds=0.5))

    assert "pages 2-51 were not read" in parsed.notes[0]
    assert 0 < len((tmp_path / "calls").read_text()) < 5


async def test_the_time_for_a_pdf_from_the_web(plain_bot, site, monkeypatch):
    monkeypatch.setattr(pages, "PDF_SECONDS", 0.01)
    url = site.serve("/long.pdf", long_pdf(), headers={"Content-Type": "application/pdf"})
    result = await plain_bot.run(["do", "web_fetch", f'{{"url": "{url}"}}'])
    assert "docs add" in result["error"]["remedy"]


async def test_the_wait_for_arxiv(site, monkeypatch):
    monkeypatch.setattr(arxiv, "_TIMEOUT_SECONDS", 0.5)
    endpoints = Endpoints(arxiv_api=site.serve("/slow", delay_seconds=600))
    fetcher = Fetcher(["127.0.0.1"])
    sources = Sources(fetcher, search_with(site, "searxng"), NotingPacer(), None, endpoints)
    with pytest.raises(Problem) as raised:
        await sources.read("arxiv:owls", {})
    await fetcher.close()
    assert raised.value.code == "timeout" and "0.5" in raised.value.cause


@pytest.mark.parametrize("provider", ["SearXNG", "DuckDuckGo"])
async def test_the_wait_for_a_search_provider(site, monkeypatch, provider):
    monkeypatch.setattr(providers, "_TIMEOUT_SECONDS", 1)
    site.serve(f"/{provider.lower()}/search", delay_seconds=600)
    problem = await failure(search_with(site, provider.lower()))
    assert problem.code == "search_failed" and provider in problem.cause and site.visits
