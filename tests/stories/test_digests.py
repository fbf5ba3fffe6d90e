import asyncio
import re

from tests.news import DATABASES, FOOTBALL, GARDENS, items
from tests.standins.web import Page, rss
from tests.stories.in_terminal import TerminalTeam

BUTTONS = ["Save", "Ignore", "Research", "Discuss", "Details", "Verify"]


def title_of(card):
    (title,) = [title for title in DATABASES | GARDENS | FOOTBALL if title in card.text[:200]]
    return title


async def first_card(team, feed):
    return (await team.command("ana", f"digest {feed} --focus Postgres vacuum --size 1")).cards[0]


async def test_the_set_up_form_leads_to_a_first_digest_with_a_message_for_each_card(team, feed):
    hello = (await team.command("ana", "setup")).one("Hello")
    posted = await team.fill_in(
        "ana", hello, "Set up", focus="Postgres databases", sources=feed, when="daily 9:00 UTC"
    )

    assert "Digests are scheduled" in posted[0].text and "5 of 10 new stories" in posted[1].text
    assert posted[2:7] == posted.cards and posted.public == posted
    assert len({title_of(card) for card in posted.cards}) == 5
    assert title_of(posted.cards[0]) in DATABASES
    assert all(card.buttons == BUTTONS for card in posted.cards)


async def test_a_scheduled_digest_comes_once_and_only_with_news(team, site):
    feed = site.serve("/feed", rss(items(FOOTBALL)))
    await team.command("ana", f"follow {feed}")
    await team.command("ana", "schedule daily 9:00 Asia/Tokyo")

    team.skip(days=3)
    await team.expect("2 of 2 new stories")
    await team.settle()
    assert {title_of(card) for card in team.messages.cards} == set(FOOTBALL)

    await team.restart()
    assert "Nothing new" in (await team.command("ana", "digest")).one().text
    assert len(team.messages.containing("new stories")) == 1


async def test_a_vote_shows_on_the_card_and_can_be_changed_and_undone(team, feed):
    card = await first_card(team, feed)

    assert await team.press("ana", card, "Save") == []
    assert "Saved by" in card.text and card.buttons == BUTTONS
    assert title_of(card) in (await team.command("ana", "saved")).text

    await team.press("ana", card, "Ignore")
    assert "Ignored by" in card.text and "Saved by" not in card.text

    await team.press("ana", card, "Ignore")
    assert "Ignored by" not in card.text and card.buttons == BUTTONS
    assert "Nothing is saved" in (await team.command("ana", "saved")).text


async def test_details_say_why_in_private_and_let_a_manager_remove_the_card(team, feed):
    card = await first_card(team, feed)

    details = (await team.press("ana", card, "Details")).one("Why this card")
    assert details.private_to == "ana" and title_of(card) in details.text

    await team.press("ana", details, "Remove card")
    assert card not in team.messages


async def test_more_pressed_twice_posts_the_next_five_once(team, feed):
    digest = await team.command("ana", f"digest {feed} --focus Postgres")

    more = await team.press("ana", digest.offering("More"), "More")
    again = await team.press("ana", digest.offering("More"), "More")

    assert sorted(map(title_of, digest.cards + more.cards)) == sorted(DATABASES | GARDENS)
    assert again.one("posted already").private_to == "ana" and len(again) == 1


async def test_a_reply_in_a_cards_thread_is_about_that_card(team, feed):
    other, card = (await team.command("ana", f"digest {feed} --focus Postgres --size 2")).cards

    await team.reply("ana", card, "save")
    why = await team.reply("ana", card, "why")

    assert "Saved by" in card.text and "Saved by" not in other.text
    assert title_of(card) in why.one("Why this card").text


async def test_a_question_from_the_discuss_form_is_answered_in_the_cards_thread(team, feed):
    card = await first_card(team, feed)
    answer = await team.fill_in("ana", card, "Discuss", question="What does vacuum clean?")
    assert answer.one("several indexes").is_under(card)


async def test_after_a_restart_a_card_is_saved_by_its_id(team, feed):
    card = await first_card(team, feed)
    details = await team.press("ana", card, "Details")
    card_id = re.search(r"Score [\d.]+ · card `?(\w+)", details.text)[1]
    assert "core" not in card.text and (card_id in card.text) == (type(team) is TerminalTeam)
    await team.restart()

    await team.command("ana", f"save {card_id}")
    assert title_of(card) in (await team.command("ana", "saved")).text


async def test_a_command_that_fails_tells_its_author_why_in_private(team, site):
    page = site.serve("/about", "<html><body>Nothing to follow here.</body></html>")
    for ask in (team.command, team.mention):
        refusal = (await ask("ana", "schedule daily 9:00 Mars/Olympus")).one()
        assert "Mars/Olympus" in refusal.text and refusal.private_to == "ana"
    refusal = (await team.command("ana", f"follow {page}")).one()
    assert "feed" in refusal.text and refusal.private_to == "ana"


async def test_a_fault_in_the_bot_is_owned_up_to_and_changes_nothing(team, monkeypatch):
    def broken(*_):
        raise RuntimeError("password=hunter2")

    monkeypatch.setattr("core.features.digest.interests.say", broken)
    refusal = (await team.command("ana", "focus bees")).one("went wrong on my side")

    assert refusal.private_to == "ana" and "hunter2" not in refusal.text
    assert "no focus yet" in (await team.command("ana", "focus")).text


async def test_hostile_feed_text_is_only_text(team, site):
    title = "Patch now @everyone <!channel> <@&42>"
    text = "See [the fix](https://evil.example) and *act*. \u009b31m It is urgent for Postgres."
    item = {"title": title, "link": "javascript:alert(1)", "description": text}
    feed = site.serve("/feed", rss([item], title="@here <@U1>"))

    (card,) = (await team.command("ana", f"digest {feed}")).cards

    assert title in card.text.replace("\u200b", "") and card.buttons == BUTTONS
    assert "javascript" not in team.as_sent(card)
    assert not re.search(team.live_markup, team.as_sent(card))


async def test_slow_work_shows_one_line_of_progress_that_goes_away(team, site):
    done = asyncio.Event()

    async def slow(_):
        await done.wait()
        return Page(rss(items(FOOTBALL)))

    asking = asyncio.create_task(team.command("ana", f"digest {site.route('/feed', slow)}"))
    progress = await team.expect("Reading sources")
    assert team.messages == [progress]

    done.set()
    assert len((await asking).cards) == 2 and progress not in team.messages


async def test_a_link_and_quotes_from_a_phone_are_read_as_meant(team, site):
    feed = site.serve("/feed", rss(items(DATABASES))) + "?a=1&b=2"

    posted = await team.mention("ana", f"digest {feed} —focus “hash indexes” —size 1")

    assert site.visits_to("/feed")[0].query == {"a": "1", "b": "2"}
    assert "Focus: hash indexes" in posted.text and len(posted.cards) == 1
