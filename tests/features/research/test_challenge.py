"""Challenging a report from the command line."""

import asyncio

from core.base.chat.layout.markdown import to_markdown
from core.base.outside.exports import Document
from core.features.artifacts.records import ChangedPassage, Proposal, Revision
from core.features.research.challenge.proposals import changes_message
from tests.features.research.world import MEMORY, QUESTION, TEARDOWN, citing, step_of
from tests.harness import eventually
from tests.knowledge.documents.looking import tables_holding
from tests.standins.model import HANG, Fault, prompt_of
from tests.standins.web import Page

PILOT = "Our Kestrel board in Zanzibar has 8 GB free for edge inference."
AUDIT = "The Kestrel board has only 6 GB of memory in Timbuktu."


async def reported(bot, question=QUESTION):
    return await bot.run(["research", question, "--effort", "quick"])


async def add_document(bot, folder, name, text):
    (folder / name).write_text(f"{text}\n")
    assert "error" not in await bot.run(["docs", "add", folder / name])


async def test_a_claim_holds_until_a_page_disputes_it_and_one_rival_is_accepted(bot, web, model):
    report = await reported(bot)
    held = await bot.read("challenge 1")
    assert "The claim held." in held and MEMORY in held and "“kestrel teardown”" in held

    web.publish("teardown", "Kestrel teardown", TEARDOWN)
    found = await bot.run("challenge 1")
    rival = await bot.read("challenge 1 '8 GB of memory' --reason 'ours swaps'")
    n = report["citations"][-1]["n"] + 1
    url = web.site.url("/teardown")
    assert found["outcome"] == "disputed" and url in found["pages"]
    assert not {each["source"] for each in report["citations"]} & {*found["pages"]}
    assert found["citations"] == [{"n": n, "source": url, "where": "", "quote": TEARDOWN}]
    assert found["proposal"]["changes"] == [
        {"before": f"{MEMORY} [1]", "after": f"{TEARDOWN} [{n}]"}
    ]
    assert "has **only 4** GB" in rival and "challenges accept 4" in rival
    assert any("swaps" in query for query in web.queries)
    assert [each["id"] for each in (await bot.run("challenges"))["challenges"]] == ["4", "3"]

    elsewhere = await bot.run("challenges accept 3", channel="other")
    assert elsewhere["error"]["code"] == "not_found"
    presses = await asyncio.gather(*(bot.run(f"challenges accept {id}") for id in (3, 3, 4)))
    assert [each["version"] for each in presses if "error" not in each] == [2]
    assert {each["error"]["code"] for each in presses if "error" in each} <= {
        "already_decided",
        "outdated",
    }
    assert (await bot.run("challenges"))["challenges"] == []
    assert (await bot.run("artifacts get 1 --version 1"))["markdown"] == report["report"]
    new = (await bot.run("artifacts get 1"))["markdown"]
    assert new.count(TEARDOWN) == 4 and "## Challenged" in new and "Kestrel teardown" in new


async def test_what_a_model_makes_up_is_neither_proposed_nor_taken_for_a_pass(bot, web, model):
    await reported(bot)
    web.publish("teardown", "Kestrel teardown", TEARDOWN)

    def correcting(words):
        def reply(body):
            numbers = [each["cites"][0] for each in citing(body, "GB")]
            return {"corrected": [{"text": words, "cites": numbers}]}

        return reply

    async def proposed(reply):
        model.steps["corrected"] = reply
        return (await bot.run("challenge 1"))["proposal"]["changes"][0]["after"]

    invented = await proposed(correcting("The Kestrel board has 2 GB of memory."))
    assert invented.startswith(f"{MEMORY} [1] Disputed: “{TEARDOWN}”")
    both = "The Kestrel board has 8 GB of memory, or only 4 GB."
    assert (await proposed(correcting(both))).startswith(f"{both} [1][")
    model.steps["pairs"] = Fault(400)
    assert (await bot.run("challenge 1"))["outcome"] == "possibly_disputed"
    unweighed = await bot.run("challenge 1 the warranty lasts three years")
    assert (unweighed["outcome"], unweighed["status"]) == ("unjudged", "partial")


async def test_a_failed_search_is_never_a_claim_that_held(bot, web):
    await reported(bot)
    web.site.route(
        "/search",
        lambda visit: (
            Page({}, status=400) if "teardown" in visit.query["q"] else web._search(visit)
        ),
    )
    partly = await bot.run("challenge 1")
    assert (partly["outcome"], partly["status"]) == ("incomplete", "partial")
    web.site.route("/search", lambda visit: Page({}, status=400))
    failed = await bot.run("challenge 1")
    assert failed["status"] == "failed" and "searches failed" in failed["error"]["cause"]
    web.site.route("/search", web._search)
    assert (await bot.run("challenge 1"))["outcome"] == "held"
    refused = [f"challenge 1 {'x' * 1001}", "challenge 9", "challenge 1 ?", "challenges accept 2"]
    codes = [(await bot.run(line))["error"]["code"] for line in refused]
    assert codes == ["too_long", "not_found", "no_claim", "not_found"]


async def test_with_no_model_it_quotes_and_says_that_nothing_was_weighed(plain_bot, web):
    await reported(plain_bot, "How much memory has the Kestrel board?")
    assert "nothing was weighed" in await plain_bot.read("challenge 1 8 GB")
    web.publish("teardown", "Kestrel teardown", TEARDOWN)
    found = await plain_bot.run("challenge 1")
    assert found["outcome"] == "possibly_disputed" and "nothing was weighed" in found["notes"][0]
    assert [each["quote"] for each in found["citations"]] == [TEARDOWN]
    assert (await plain_bot.run("brief"))["changed"] == []
    assert "Possibly disputed:" in await plain_bot.read(f"challenges accept {found['run']}")
    (changed,) = (await plain_bot.run("brief"))["changed"]
    assert changed["text"] == f"“{MEMORY}” is challenged by “{TEARDOWN}” (report 1)"


async def test_documents_are_searched_but_never_leave_and_take_their_proposals_along(
    bot, web, model, tmp_path
):
    await add_document(bot, tmp_path, "pilot.md", PILOT)
    assert "Zanzibar" in (await reported(bot))["report"]
    await add_document(bot, tmp_path, "audit.md", AUDIT)
    typed = (
        [],
        [PILOT, "--reason", PILOT],
        ["Zanzibar is humid and dusty", "--reason", "see pilot.md"],
    )
    first, *_ = [await bot.run(["challenge", "1", *words]) for words in typed]
    assert [each["source"] for each in first["citations"]] == ["audit.md"]
    planning = [prompt_of(body) for body in model.requests if step_of(body) == "counter_queries"]
    outside = " ".join([*planning, *web.queries])
    assert len(planning) == 3 and "humid" in outside
    assert not [word for word in ("Zanzibar", "Timbuktu", "pilot") if word in outside]

    await bot.run("docs remove audit.md")
    assert await tables_holding(bot, "Timbuktu") == set()
    assert (await bot.run(f"challenges accept {first['run']}"))["error"]["code"] == "not_found"
    await bot.run("docs remove pilot.md")
    assert await tables_holding(bot, "Zanzibar") == set()


async def test_a_passage_pasted_from_a_document_that_the_report_never_saw_stays_in(
    plain_bot, web, tmp_path
):
    deal, fact = "Heron gives us 37 percent off in Timbuktu.", "The Ulaanbaatar lease ends in May."
    await reported(plain_bot)
    await add_document(plain_bot, tmp_path, "deal.md", deal)
    await plain_bot.run(["remember", fact])
    await plain_bot.run(["challenge", "1", "--reason", f"Ours swaps a lot. {deal} {fact}"])
    await plain_bot.run(["challenge", "1", deal])

    outside = " ".join(web.queries)
    assert "swaps" in outside
    assert not [word for word in ("Heron", "Timbuktu", "Ulaanbaatar") if word in outside]
    await plain_bot.run("docs remove deal.md")
    assert await tables_holding(plain_bot, "Timbuktu") == set()


async def test_with_the_budget_spent_no_claim_is_said_to_hold(start_bot, settings, bot, model):
    await reported(bot)
    poor = await start_bot(**settings, INSIGHTGAP_RUN_TOKENS="1000")
    model.steps["counter_queries"] = {"counter_queries": ["kestrel memory " * 400]}
    spent = await poor.run("challenge 1")
    assert (spent["status"], spent["outcome"]) == ("partial", "unjudged")
    assert "A run may use 1,000 model tokens" in spent["notes"][0]


async def test_a_cancelled_challenge_concludes_nothing(bot, model):
    await reported(bot)
    model.steps["pairs"] = HANG
    model.requests.clear()
    challenge = asyncio.create_task(bot.run("challenge 1"))
    await eventually(lambda: "pairs" in map(step_of, model.requests))
    await bot.run("cancel 2")
    stopped = await challenge
    assert (stopped["status"], stopped["outcome"]) == ("cancelled", "incomplete")


def test_a_long_diff_goes_in_a_file_except_at_the_command_line():
    changes = tuple(ChangedPassage(f"{n} {'old ' * 100}", f"{n} {'new ' * 100}") for n in range(3))
    proposal = Proposal(
        id=2,
        channel_id=1,
        artifact_id=1,
        version=1,
        author="ana",
        document_ids=(),
        status="open",
        revision=Revision(Document(title="", blocks=()), changes),
    )
    posted, printed = (changes_message(proposal, in_chat=each) for each in (True, False))
    assert len(to_markdown(posted)) < 2000 and posted.files[0].content.count(b"Before") == 3
    assert to_markdown(printed).count("Before") == 3 and not printed.files
