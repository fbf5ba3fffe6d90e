"""Pages and searches."""

import json

from adapters.files import pages
from adapters.files.pages import MAX_PAGE_BYTES
from adapters.web.search.search import MAX_QUERY_CHARACTERS
from core.agent.agents import answers
from core.features.actions.builtin.web import MAX_PAGE_CHARS
from core.features.research import searches
from core.features.research.searches import MOST_CHARS_OF_A_PAGE
from tests.adapters.files.samples import lines, pdf_of
from tests.limits.news import THEIRS, made_up


def _fetch(url):
    return "do", "web_fetch", json.dumps({"url": url})


def page_size(bench):
    def html(body, size=0):
        return _fetch(bench.site.page((b"<html><body>" + body).ljust(size), "text/html"))

    text = b"<p>Owls hunt at night and rest by day, in old oak trees.</p>"
    bench.accepts("at the limit", *html(text, MAX_PAGE_BYTES))
    bench.refuses("one byte more", "too_large", *html(text, MAX_PAGE_BYTES + 1))
    bench.accepts("full of paragraphs", *html(text * (MAX_PAGE_BYTES // len(text) - 1)))
    bench.accepts("nested a million deep", *html(text + b"<div>" * 10**6))
    pdf = pdf_of([lines("Owls hunt at night.")])
    for label, judge, size in (
        ("a PDF at the limit", bench.accepts, pages.MAX_PDF_BYTES),
        ("a PDF of one byte more", bench.refuses, pages.MAX_PDF_BYTES + 1),
    ):
        code = ["too_large"] * (size > pages.MAX_PDF_BYTES)
        judge(label, *code, *_fetch(bench.site.page(pdf.ljust(size), "application/pdf")))
    bench.refuses("endless", "too_large", *_fetch(bench.site.endless()))
    bench.refuses("a gzip bomb", "too_large", *_fetch(bench.site.gzip_bomb()))


def page_time(bench):
    bench.refuses("a dripping page", "timeout", *_fetch(bench.site.dripping()))


def search_query(bench):
    def search(characters, **more):
        return "do", "web_search", json.dumps({"query": "a" * characters, **more})

    bench.site.finds_nothing()
    bench.accepts("at the limit", *search(MAX_QUERY_CHARACTERS))
    bench.refuses("one more", "bad_arguments", *search(MAX_QUERY_CHARACTERS + 1))
    bench.refuses("one hit more", "bad_arguments", *search(5, limit=21))
    bench.site.pages["/search"] = (200, {}, lambda: [bytes(10**6)] * 10_000)
    bench.refuses("a reply of 10 GB", "search_failed", *search(5), says="larger than the limit")


def _filler(characters):
    sentences = (f"{made_up(12).capitalize()}." for _ in range(characters // 90))
    return " ".join(sentences)[:characters] + ". "


def fetched_text(bench):
    bench.accepts(
        "a page of a million characters",
        *_fetch(bench.site.page(_filler(2 * pages.MAX_CHARACTERS).encode())),
        says=f"{pages.MAX_CHARACTERS:,}",
        holds=lambda result: len(result["output"]["text"]) == MAX_PAGE_CHARS,
    )


def used_text(bench):
    bench.site.finds_nothing()
    early = "Kestrel Cloud keeps audit logs in Zanzibar."
    for words, most in (
        (("research", "--effort", "quick"), MOST_CHARS_OF_A_PAGE),
        ((*bench.step("general"), "Read"), answers._PAGE_CHARS),
    ):
        page = bench.site.page(f"{early} {_filler(most)}{THEIRS}".encode())
        bench.accepts(
            f"{words[0]}, a sentence more",
            *(*words, f"{page} on how Kestrel Cloud keeps audit logs"),
            says=f"only the first {most:,} characters",
            holds=lambda result: early in str(result) and THEIRS not in str(result),
        )


def opened_links(bench):
    bench.site.finds_nothing()
    for words, most in (
        (("research", "--effort", "quick"), searches._MOST_LINKS),
        ((*bench.step("general"), "Read"), answers._PAGES),
    ):
        links = [bench.site.html(f"{THEIRS} {made_up(40)}.") for _ in range(most + 1)]
        bench.site.visited.clear()
        bench.accepts(
            f"{words[0]}, one more",
            *(*words, *links, "on Kestrel Cloud audit logs"),
            says=f"Only the first {most} of the {most + 1} links",
            holds=lambda _, links=links: bench.site.visited & set(links) == set(links[:-1]),
        )
