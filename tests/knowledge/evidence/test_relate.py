"""Our lines against theirs, without a model and with one."""

import pytest

from core.base.text.sentences import Excerpt, sentences_of
from core.knowledge.evidence.relate import relate, relate_plainly
from tests.standins.model import ModelServer
from tests.standins.payers import new_payer
from tests.standins.relating import relating

KEPT = "Nimbus keeps audit logs for 180 days."


def lines(text, source="news"):
    return sentences_of(Excerpt(source=source, text=text))


@pytest.mark.parametrize(
    ("ours", "theirs", "relation"),
    [
        (KEPT, "Nimbus now keeps audit logs for a year.", "conflicts"),
        (KEPT, "Nimbus keeps audit logs for 6 months.", "known"),
        (KEPT, f"{KEPT} From May it also signs them, and lets you export them to a bucket.", None),
        (KEPT, "Nimbus does not keep audit logs for 180 days.", None),
        (KEPT, "Nimbus Lite keeps audit logs for 30 days.", None),
        (KEPT, "Nimbus keeps debug logs for 30 days.", None),
        (KEPT, "In 2019 Nimbus kept audit logs for 30 days.", None),
        ("We keep audit logs for 180 days.", "We keep audit logs for 30 days.", None),
        ("Set max_idle to keep it open.", "The max_idle option was removed.", "updates"),
        ("Run it with --no-cache first.", "Rename --no-cache to --fresh.", "updates"),
        ("Call open(path, lazy=True).", "The lazy argument is deprecated.", "updates"),
        ("Set max_idle to keep it open.", "Fix a crash when max_idle is zero.", None),
        ("A lazy reader saves memory.", "The lazy argument is deprecated.", None),
    ],
)
def test_with_no_model_only_what_is_plain_counts(ours, theirs, relation):
    found = relate_plainly(lines(ours, "runbook"), lines(theirs))
    assert [pair.relation for pair in found] == [relation] * bool(relation)


async def related(start_bot, reply, ours, theirs, **settings):
    async with ModelServer(otherwise=reply) as model:
        bot = await start_bot(OPENAI_BASE_URL=model.url, INSIGHTGAP_MODEL="m", **settings)
        payer = await new_payer(bot.database)
        found = await relate(bot.wired.models, payer, lines(ours, "runbook"), lines(theirs))
    return found, model.prompts


async def test_code_copies_the_quotes_and_overrules_the_model_on_figures(start_bot):
    theirs = "Nimbus keeps audit logs for 6 months. Retention is now 90 days."
    reply = [
        (2, [1], "conflicts"),
        (3, [1], "known"),
        (3, [1, 2, 99], "conflicts"),
        (1, [1], "updates"),
    ]
    pairs = [dict(zip(("theirs", "ours", "relation"), each, strict=True)) for each in reply]

    (pair,), _ = await related(start_bot, {"pairs": pairs}, KEPT, theirs)

    assert (pair.ours.text, pair.theirs.text) == (KEPT, "Retention is now 90 days.")
    assert (pair.relation, pair.our_figure, pair.their_figure) == (
        "conflicts",
        "180 days",
        "90 days",
    )


async def test_a_small_model_reads_it_all_in_parts(start_bot):
    ours = " ".join(f"Shelf {n} holds the spare parts of one machine." for n in range(600))

    (pair,), prompts = await related(
        start_bot,
        relating(("Shelf 599 ", "gone")),
        ours,
        "The last shelf is gone.",
        INSIGHTGAP_MODEL_CONTEXT_TOKENS="4096",
    )

    assert "599" in pair.ours.text and len(prompts) > 2 and max(map(len, prompts)) < 4096 * 4
