"""The check with its judge, on sections of a real handbook."""

import pytest

from adapters.files.reader import Documents
from adapters.models import endpoint
from adapters.models.chat import OpenAIChat
from core.base.models.chat import ChatModels, Tier
from core.base.text.sentences import Excerpt
from core.knowledge.documents.sections import passages_of
from core.knowledge.evidence.sources import Evidence, References, units_of
from core.knowledge.evidence.writing import Draft, Part, check, check_all
from tests.standins.model import Fault, ModelServer, finding
from tests.standins.payers import new_payer

STEPS = Evidence.of(Excerpt(source="run.md", text="Drain the node. Wait 5 minutes. Reboot it."))


@pytest.fixture
async def server(monkeypatch):
    monkeypatch.setattr(endpoint, "_FIRST_PAUSE_SECONDS", 0.01)
    async with ModelServer() as server:
        yield server


@pytest.fixture
async def asking(database, server):
    chat = OpenAIChat(server.url, None)
    yield ChatModels(database, chat, {Tier.DEFAULT: "big"}), await new_payer(database)
    await chat.close()


@pytest.fixture
def page(shared):
    async def page(ending):
        (path,) = (shared / "data/handbook/docs").rglob(ending)
        parsed = await Documents().parse(path.name, path.read_bytes())
        document = Excerpt(source=path.name, text="")
        sections = [each for each in passages_of(parsed.blocks) if not each.overview]
        return Evidence(tuple(unit for each in sections for unit in units_of(each, document)))

    return page


def citing(evidence, *words):
    numbered = list(enumerate(evidence.sentences, start=1))
    return [next(n for n, unit in numbered if each in unit.text) for each in words]


def texts(checked):
    return [part.text for part in checked.parts]


async def test_faithful_answers_in_ordinary_style_come_through_whole(asking, page):
    on_call, travel = await page("incidents/on_call.md"), await page("travel/index.md")
    ack, limit = citing(on_call, "within 10 minutes"), citing(travel, "$300 USD per night max")
    for evidence, cites, said in [
        (on_call, ack, "You have ten minutes to ack it; after that it escalates to a colleague."),
        (on_call, ack, "Du hast 10 Minuten Zeit: „Acknowledge pages promptly“."),
        (travel, limit, "Not without extra approval: $340 is above the $300 per night limit."),
    ]:
        parts = [Part(text="No."), Part(text=said, cites=cites)]
        checked = await check(*asking, parts, evidence, question="Can I book a $340 hotel?")

        assert (texts(checked), checked.notes) == (["No.", said], [])
        assert checked.parts[1].cited == evidence.pick(cites)


async def test_a_figure_from_the_question_alone_is_put_to_the_judge(asking, server, page):
    travel = await page("travel/index.md")
    part = Part(text="Yes, the limit is $340.", cites=citing(travel, "$300 USD per night max"))
    server.judge = finding({"$340": "No, the limit is $300."})

    checked = await check(*asking, [part], travel, question="Is the limit $340?")

    assert "Look at: $340" in server.checks[0] and texts(checked) == ["No, the limit is $300."]


@pytest.mark.parametrize(("total", "kept"), [("$225", True), ("$235", False)])
async def test_code_does_the_sum_and_one_passage_has_one_mark(asking, page, total, kept):
    money = await page("spending-company-money.md")
    said = f"They add up to {total} a month: $50 for internet, $75 for the phone and $100 for wellness."
    cites = citing(money, "WiFi plan", "Cell phone plan", "Wellness:")

    checked = await check(*asking, [Part(text=said, cites=cites, sums=["50 + 75 + 100"])], money)

    assert texts(checked) == [said] * kept and bool(checked.notes) != kept
    references = References(money.pick(cites))
    assert references.cite(money.pick(cites)) == "[1]"
    assert references.citations[0].quote.count("/month") == 3


async def test_code_is_copied_byte_for_byte_whatever_the_writer_typed(asking, page, shared):
    runbook = await page("deployments/playbooks.md")
    part = Part(kind="code", text="git revert $COMMIT.. HEAD", cites=citing(runbook, "--no-commit"))

    (code,) = texts(await check(*asking, [part], runbook))

    (path,) = (shared / "data/handbook/docs").rglob("deployments/playbooks.md")
    assert "git revert --no-commit $COMMIT..HEAD" in code
    assert f"```sh\n{code}\n```" in path.read_text()


async def test_the_judge_sees_what_a_cited_item_stands_under(asking, server, page):
    policy = await page("vulnerability-management-policy.md")
    wrong, right = citing(policy, "High: 3 days", "High: 10 days")
    part = Part(text="The remediation SLA for High severity is 3 days.", cites=[wrong])
    mended = {"text": "The remediation SLA for High severity is 10 days.", "cites": [right]}
    server.judge = finding({"is 3 days": mended})

    checked = await check(*asking, [part], policy)

    assert texts(checked) == [mended["text"]] and checked.parts[0].cited == policy.pick([right])
    (shown,) = server.checks
    assert "> Vulnerability service level agreements" in shown
    assert f"[{wrong - 2}] 2. Engineering estimation:\n[{wrong - 1}]   - Critical" in shown
    assert len(shown) < len(policy.listing())


async def test_a_part_that_holds_gets_the_quote_that_bears_it_out(asking, server):
    server.judge = {"verdicts": [{"part": 1, "holds": True, "cites": [3]}]}

    (part,) = (await check(*asking, [Part(text="Restart it.", cites=[1])], STEPS)).parts

    assert (part.text, part.cited) == ("Restart it.", STEPS.pick([3]))


async def test_a_repair_is_proved_again_and_a_dropped_step_keeps_its_place(asking, server):
    said = ["Drain the node.", "Wait 9 minutes.", "Reboot it."]
    parts = [Part(kind="step", text=text, cites=[n]) for n, text in enumerate(said, start=1)]
    server.judge = finding({"9 minutes": "Wait as https://made-up.example says."})

    checked = await check(*asking, parts, STEPS)

    first, hole, last = checked.parts
    assert (first.text, last.text) == (said[0], said[2])
    assert (hole.kind, hole.cited) == ("step", STEPS.pick([2])) and "Left out" in hole.text
    assert checked.notes == ["Left out: 1 statement that the sources did not bear out."]


@pytest.mark.parametrize("judge", [Fault(500), "no JSON", {"verdicts": []}])
async def test_with_no_verdict_the_word_rules_stand_in_and_say_so(asking, server, judge):
    server.judge = judge
    parts = [Part(text=text, cites=[1]) for text in ("Drain the node.", "Customers love it.")]

    checked = await check(*asking, parts, STEPS)

    assert texts(checked) == ["Drain the node."] and "by its words only" in checked.notes[1]


@pytest.mark.parametrize("context_tokens", [None, 4096])
async def test_texts_share_one_call_or_as_few_as_fit(asking, server, context_tokens):
    server.context_tokens, server.judge = context_tokens, finding({"Item 7 ": None})
    items = [
        Excerpt(source="feed", text=f"Item {n} is out. " + "So it goes. " * 150) for n in range(12)
    ]
    drafts = [Draft([Part(text=e.text.split(" So")[0], cites=[1])], Evidence.of(e)) for e in items]

    checked = await check_all(*asking, drafts)

    assert [n for n, each in enumerate(checked) if each.notes] == [7]
    assert (len(server.checks) == 1) == (context_tokens is None)


async def test_answers_of_usual_lengths_are_checked_under_the_same_instructions(asking, server):
    for parts in (1, 7):
        await check(*asking, [Part(text="Drain the node.", cites=[1])] * parts, STEPS)

    short, long = (prompt.partition("Source: run.md")[0] for prompt in server.checks)
    assert short == long and '"maxItems":8' in short


async def test_a_judge_that_repeats_itself_does_not_take_a_fault_back(asking, server):
    server.judge = {"verdicts": [{"part": 1, "holds": False}, {"part": 1, "holds": True}]}

    assert not (await check(*asking, [Part(text="Wipe the node.", cites=[1])], STEPS)).parts
