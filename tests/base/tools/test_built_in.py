import asyncio
import json
from datetime import UTC, datetime, timedelta

import pytest

from adapters.tools.submitting import WebSubmitter
from core.base.errors import Problem
from core.features.actions.builtin import local
from core.features.actions.builtin.local import calculate
from tests.standins.web import Page, Site

ARTICLE = "<html><title>Logs</title><p>" + "We keep all of our logs for 180 days. " * 20


@pytest.mark.parametrize(
    ("expression", "result"),
    [
        ("2 + 3 * 4", 14),
        ("0.1 + 0.2", 0.3),
        ("2 * 3^2", 18),
        ("6 × 7 − 2", 40),
        ("round(sqrt(2), 2)", 1.41),
        ("2**100 + 1", 2**100 + 1),
        ("round(5, -10**9)", 0),
    ],
)
def test_the_calculator_calculates(expression, result):
    assert calculate(expression) == result


@pytest.mark.parametrize(
    "expression",
    [
        *("9**9**9", "factorial(10**9)", "1e308 * 10", "(-1)**.5", "1/0", "sqrt()", "1,000"),
        *("__import__('os')", "().__class__", "'a' * 9", "1 << 99", "-" * 999 + "1", "\0"),
    ],
)
def test_the_calculator_refuses_what_is_huge_or_not_arithmetic(expression):
    with pytest.raises(Problem):
        calculate(expression)


async def test_the_time_is_given_in_a_zone(desk):
    now = datetime.fromisoformat((await desk.do("time", {"zone": "Asia/Tokyo"})).output["time"])
    assert now.utcoffset() == timedelta(hours=9) and now.date() >= datetime.now(UTC).date()
    await desk.run("profile zone Asia/Kolkata")
    assert "Asia/Kolkata" in await desk.read("do time")
    for zone in ("Mars/Olympus", "../zone", "Europe"):
        assert (await desk.do("time", {"zone": zone})).problem.code == "bad_arguments"


async def test_files_belong_to_their_channel_and_no_path_leads_out(desk, tmp_path):
    await desk.do("write_file", {"path": "./notes\\plan.md", "content": "Größe"})
    assert (await desk.do("read_file", {"path": "notes//plan.md"})).output["content"] == "Größe"
    assert (await desk.do("read_file", {"path": "notes/plan.md"}, channel="b")).status == "failed"
    outside = str(tmp_path / "a")
    for path in (
        outside,
        f"file://{outside}",
        "../b/a",
        "a/../../b",
        "..\\a",
        "C:\\a",
        "~/a",
        "./~",
    ):
        assert (await desk.do("write_file", {"path": path, "content": "x"})).status == "blocked"
    for path in (".", "a\nb", "a\u202eb"):
        assert (await desk.do("write_file", {"path": path, "content": "x"})).status == "failed"
    listed = await desk.do("list_files", {})
    assert listed.output == {"files": [{"path": "notes/plan.md", "bytes": 7}]}
    assert not list(tmp_path.iterdir())


async def test_writers_at_once_stay_within_the_channels_limit(desk, monkeypatch):
    monkeypatch.setattr(local, "MAX_CHANNEL_BYTES", 25)
    writes = [desk.do("write_file", {"path": f"{n}", "content": "x" * 10}) for n in range(6)]
    assert [each.status for each in await asyncio.gather(*writes)].count("done") == 2
    large = await desk.do("write_file", {"path": "a", "content": "x" * 100_001})
    assert "at most 100000 characters" in large.problem.cause


async def test_only_an_address_from_a_person_or_a_search_is_fetched(desk, site):
    url = site.serve("/logs", ARTICLE)
    site.serve("/search", {"results": [{"url": url, "title": "Logs", "content": "180 days"}]})
    unasked = await desk.do("web_search", {"query": "logs"})
    assert unasked.problem.code == "web_not_asked" and not site.visits
    found = frozenset(
        r["url"]
        for r in (await desk.do("web_search", {"query": "logs"}, web_asked=True)).output["results"]
    )
    for address, known in ((url, frozenset()), (f"{url}?note=our+plan", found)):
        assert (await desk.do("web_fetch", {"url": address}, urls=known)).status == "blocked"
    assert not site.visits_to("/logs")
    assert "180 days" in (await desk.do("web_fetch", {"url": url}, urls=found)).output["text"]
    assert (await desk.do("web_fetch", {"url": url}, typed=True)).status == "done"
    site.serve("/search", status=500)
    assert (await desk.do("web_search", {"query": "other"}, typed=True)).status == "failed"
    await desk.run("web off")
    for name, arguments in (("web_fetch", {"url": url}), ("submit_form", {"url": url, "data": {}})):
        assert "web on" in (await desk.do(name, arguments, typed=True)).problem.remedy


async def test_a_webhook_and_a_form_get_one_post_with_a_key(desk, site):
    hook = {"url": site.serve("/hook", "ok"), "data": {"a": "x&y", "b": [1, 2]}}
    assert (await desk.do("submit_form", hook, approve=True)).output == {
        "status": 200,
        "reply": "ok",
    }
    await desk.do("submit_form", hook, approve=True)
    await desk.do("submit_form", {**hook, "format": "form"}, approve=True)
    first, again, form = site.visits
    assert (first.method, json.loads(first.body)) == ("POST", hook["data"])
    assert form.body == b"a=x%26y&b=1&b=2"
    keys = [visit.headers["Idempotency-Key"] for visit in (first, again, form)]
    assert keys[0] == keys[1] != keys[2]


async def test_no_answer_to_a_post_makes_it_go_again(desk, site):
    outcomes = {303: "done", 302: "unknown", 307: "failed", 422: "failed", 502: "unknown"}
    for status, expected in outcomes.items():
        url = site.serve("/hook", status=status, headers={"Location": site.url("/next")})
        outcome = await desk.do("submit_form", {"url": url, "data": {}}, approve=True)
        assert outcome.status == expected
    assert [visit.path for visit in site.visits] == ["/hook"] * len(outcomes)


async def test_a_post_is_unknown_only_if_it_may_have_arrived(open_desk, desk, site):
    heard = []

    async def hang_up(reader, writer):
        heard.append(await reader.readuntil(b"{}"))
        writer.transport.abort()

    async with await asyncio.start_server(hang_up, "127.0.0.1", 0) as server:
        hook = {"url": f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}/", "data": {}}
        assert (await desk.do("submit_form", hook, approve=True)).status == "unknown"
    assert (await desk.do("submit_form", hook, approve=True)).status == "failed"
    guarded = await open_desk(INSIGHTGAP_ALLOW_HOSTS="")
    for url in (site.url("/"), f"http://localhost:{site.port}/"):
        private = await guarded.do("submit_form", {"url": url, "data": {}}, approve=True)
        assert (private.status, private.problem.code) == ("failed", "private_address")
    assert len(heard) == 1 and not site.visits


async def test_an_issue_is_opened_with_the_operators_token(desk):
    def issues(visit):
        if visit.headers["Authorization"] != "Bearer t0ken":
            return Page({"message": "Bad credentials"}, status=401)
        return Page({"number": 12, "html_url": "https://github.com/a/b/issues/12"}, status=201)

    issue = {"repository": "a/b", "title": "Logs"}
    async with Site() as github:
        github.route("/repos/a/b/issues", issues)
        github.serve("/repos/a/gone/issues", {"message": "Not Found"}, status=404)
        desk.outside.submitter = WebSubmitter(desk.outside.fetcher, "t0ken", github.url())
        assert (await desk.do("create_github_issue", issue, approve=True)).output["number"] == 12
        for repository in ("a/gone", "a/..", "a/b/../../user"):
            wrong = {**issue, "repository": repository}
            assert (await desk.do("create_github_issue", wrong, approve=True)).status == "failed"
        for status, message, said in [
            (403, "You have exceeded a secondary rate limit.", "Try again later"),
            (410, "Issues are disabled for this repo", "has issues on"),
        ]:
            github.serve("/repos/a/b/issues", {"message": message}, status=status)
            refused = await desk.do("create_github_issue", issue, approve=True)
            assert refused.status == "failed" and said in refused.problem.remedy
    assert len(github.visits) == 4 and json.loads(github.visits[0].body)["title"] == "Logs"
