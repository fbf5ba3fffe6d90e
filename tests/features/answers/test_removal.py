"""What becomes of an answer when its sources change, and who may see them."""

import asyncio

import pytest

from tests.features.answers.script import HERE, POLICY, judges, states
from tests.harness import eventually
from tests.knowledge.documents.looking import sql
from tests.standins.web import Site

LOGS = "We keep logs for 180 days."
QUESTION = "ask: How long do we keep logs?"
ANSWER = states((LOGS, LOGS))
SENTENCES = ("keep logs for 180", "encrypted at rest", "read audit trails")


async def use_in_every_way(team, model, channel="C"):
    model.script(ANSWER, ANSWER, judges("supported", LOGS), judges("supported", "Backups"))
    answer = await team.say(QUESTION, channel=channel)
    return [
        answer,
        await team.press(answer, "Sources", channel=channel),
        await team.say("Is that so?", thread=answer.thread, channel=channel),
        await team.say(f"verify: {LOGS}", channel=channel),
        await team.say(
            "verify:", files={"d.md": "Backups are encrypted at rest."}, channel=channel
        ),
    ]


async def assert_withdrawn(team, posts, channel="C"):
    for earlier in posts:
        now = await team.now(earlier)
        assert "a source that it quoted was removed" in now.text
        assert not now.message.files
    assert "was removed" in (await team.press(posts[0], "Sources", channel=channel)).text


async def test_sources_shows_the_quote_in_context_even_after_a_new_version(team, model):
    await team.add("policy.md", POLICY)
    model.script(ANSWER)
    answer = await team.say(QUESTION)

    before = await team.press(answer, "Sources")
    await team.say("docs add --replace", files={"policy.md": POLICY.replace("180", "14")})
    after = await team.press(answer, "Sources")

    assert f"**{LOGS}** Backups are encrypted" in before.text
    assert "newer version" not in before.text
    assert f"**{LOGS}**" in after.text
    assert "A newer version has replaced" in after.text


async def test_an_earlier_answer_does_not_bring_a_replaced_figure_back(team, model):
    await team.add("policy.md", POLICY)
    model.script(ANSWER, states((LOGS, "14 days")))
    answer = await team.say(QUESTION)
    await team.say("docs add --replace", files={"policy.md": POLICY.replace("180", "14")})

    again = await team.say("And the logs now?", thread=answer.thread)

    assert "14 days" in again.text
    assert "180" not in again.text


@pytest.mark.parametrize("replaced_first", [False, True])
@pytest.mark.parametrize("how", ["docs remove", "deleted in chat"])
async def test_after_a_removal_the_database_holds_none_of_its_sentences(
    team, model, how, replaced_first
):
    ref = await team.add("policy.md", POLICY)
    posts = await use_in_every_way(team, model)
    if replaced_first:
        await team.say(
            "docs add --replace", files={"policy.md": "All of this has moved to the wiki."}
        )
    assert all([sentence in await team.dump() for sentence in SENTENCES])

    await (team.say("docs remove policy.md") if how == "docs remove" else team.delete_file(ref))

    dump = await team.dump()
    assert [sentence for sentence in SENTENCES if sentence in dump] == []
    await assert_withdrawn(team, posts)


async def test_a_page_that_stays_gone_from_its_site_takes_its_answers_with_it(team, model):
    async with Site() as site:
        await team.say(f"docs add {site.serve('/policy.md', POLICY)}")
        posts = await use_in_every_way(team, model)
        site.serve("/policy.md", status=404)
        await team.say("docs sync")
        assert LOGS in (await team.now(posts[0])).text
        await sql(team.bot, "UPDATE document_names SET gone_at = gone_at - interval '8 days'")
        await team.say("docs sync")

    await assert_withdrawn(team, posts)


async def test_an_answer_goes_with_a_document_that_it_copied_from_without_citing(team, model):
    await team.add("policy.md", POLICY)
    await team.add("secret.md", "Logs go to the frozen vault.")
    await team.add("menu.md", "Chocolate logs are on the menu.")
    model.script(states(("We keep logs for 180 days in the frozen vault.", LOGS)))
    answer = await team.say(QUESTION)

    await team.say("docs remove menu.md")
    assert "frozen vault" in (await team.now(answer)).text
    await team.say("docs remove secret.md")
    assert "frozen vault" not in await team.dump()


async def test_a_document_removed_while_the_model_reads_it_is_not_quoted(team, model):
    await team.add("policy.md", POLICY)
    model.script(ANSWER)
    model.answering.clear()
    asking = asyncio.create_task(team.bot.run(["ask", "How long are logs kept?"], channel=HERE))
    await eventually(lambda: model.requests)
    await team.bot.run("docs remove policy.md", channel=HERE)
    model.answering.set()

    assert (await asking)["error"]["code"] == "source_changed"
    assert LOGS not in await team.dump()


async def test_a_document_never_shows_in_another_channel(team, model):
    await team.add("policy.md", POLICY)
    await team.add("other.md", "Our logs are made of oak.", channel="D")
    model.script(ANSWER)
    answer = await team.say(QUESTION)
    model.requests.clear()

    seen = [
        await team.say(QUESTION, channel="D"),
        await team.say("verify: we keep logs for a year", channel="D"),
        await team.say("And the logs?", channel="D", thread=answer.thread, reply_to=answer),
        await team.press(answer, "Sources", channel="D"),
    ]

    assert all("oak" in post.text for post in seen[:3])
    for text in [*(post.text for post in seen), *model.prompts]:
        assert "180" not in text
        assert "policy.md" not in text


async def test_unsharing_withdraws_the_other_channels_answers_only(team, model):
    await team.add("policy.md", POLICY)
    await team.say("docs share policy.md --to workspace")
    theirs = await use_in_every_way(team, model, channel="D")
    model.script(ANSWER)
    ours = await team.say(QUESTION)

    await team.say("unshare policy.md")

    await assert_withdrawn(team, theirs, channel="D")
    assert LOGS in (await team.press(ours, "Sources")).text


async def test_once_outsiders_join_old_answers_give_no_more_of_a_workspace_document(team, model):
    await team.add("policy.md", POLICY)
    await team.say("docs share policy.md --to workspace")
    await team.add("other.md", "Our logs are made of oak.", channel="D")
    model.script(ANSWER)
    answer = await team.say(QUESTION, channel="D")

    team.outsiders.add("D")

    assert "encrypted" not in (await team.press(answer, "Sources", channel="D")).text
