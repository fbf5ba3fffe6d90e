from core.base.store.database import rows


async def first_card(team, feed):
    return (await team.command("ana", f"digest {feed} --focus Postgres --size 1")).cards[0]


async def stored(team, query):
    async with team.bot.database.connection() as db:
        return await rows(db, query)


async def test_votes_are_per_person(crowd, feed):
    card = await first_card(crowd, feed)
    for name, label in (("ana", "Save"), ("mia", "Save"), ("ben", "Ignore")):
        await crowd.press(name, card, label)
    assert "Saved by ana, mia · Ignored by ben" in card.text

    await crowd.press("ana", card, "Save")
    assert "Saved by mia · Ignored by ben" in card.text


async def test_where_anyone_may_join_only_managers_votes_train_the_ranking(crowd, feed):
    await crowd.command("ana", f"follow {feed}")
    card = (await crowd.command("ana", "digest --size 1")).cards[0]

    await crowd.press("ben", card, "Save")
    assert "Saved by ben" in card.text
    trains = await stored(crowd, "SELECT * FROM votes WHERE trains")
    assert bool(trains) == (not crowd.open_to_all)

    await crowd.press("mia", card, "Save")
    assert len(await stored(crowd, "SELECT * FROM votes WHERE trains")) == len(trains) + 1


async def test_buttons_work_after_a_restart(crowd, feed):
    digest = await crowd.command("ana", f"digest {feed} --focus Postgres")
    await crowd.restart()

    await crowd.press("ben", digest.cards[0], "Save")
    assert "Saved by ben" in digest.cards[0].text
    assert len((await crowd.press("mia", digest.offering("More"), "More")).cards) == 5


async def test_a_member_manages_nothing_by_command_mention_form_or_button(crowd, feed):
    hello = (await crowd.command("mia", "setup")).one()
    digest = await crowd.command("mia", f"digest {feed} --focus Postgres")
    public = crowd.messages.public

    for refused in (
        await crowd.command("ben", "focus cats"),
        await crowd.mention("ben", "schedule daily 9:00"),
        await crowd.fill_in("ben", hello, "Set up", focus="cats"),
        await crowd.reply("ben", digest.cards[0], "remove"),
    ):
        assert refused.one("Only a manager").private_to == "ben"
    assert (await crowd.press("ben", digest.cards[0], "Details")).one().buttons == []
    assert "Preview" in (await crowd.press("ben", digest.offering("More"), "More")).text

    assert crowd.messages.public == public
    assert "Postgres" in (await crowd.command("ben", "focus")).text


async def test_a_button_asks_for_the_rights_of_the_moment(crowd, feed):
    card = await first_card(crowd, feed)
    details = (await crowd.press("mia", card, "Details")).one()
    assert "Only an admin" in (await crowd.command("mia", f"block {crowd.tag('ben')}")).text

    await crowd.command("ana", f"role {crowd.tag('mia')} member")

    assert "Only a manager" in (await crowd.press("mia", details, "Remove card")).text
    assert card in crowd.messages


async def test_a_blocked_person_can_do_nothing_until_unblocked(crowd, feed):
    card = await first_card(crowd, feed)
    await crowd.command("ana", f"block {crowd.tag('ben')}")

    assert await crowd.mention("ben", "help") == []
    assert "may not use" in (await crowd.command("ben", "sources")).text
    assert "may not use" in (await crowd.press("ben", card, "Save")).text
    assert "ben" not in card.text

    await crowd.command("ana", f"unblock {crowd.tag('ben')}")
    await crowd.press("ben", card, "Save")
    assert "Saved by ben" in card.text


async def test_a_flood_is_told_once_to_wait_and_holds_up_nobody_else(crowd):
    await crowd.restart(INSIGHTGAP_REQUESTS_PER_MINUTE="2")

    answers = [(await crowd.mention("ben", "focus")).text for _ in range(5)]

    assert all("no focus yet" in answer for answer in answers[:2])
    assert "Please wait a minute" in answers[2] and answers[3:] == ["", ""]
    assert "no focus yet" in (await crowd.mention("mia", "focus")).text
    assert not crowd.messages.public


async def test_peoples_own_talk_is_neither_answered_nor_stored(crowd, feed):
    await crowd.let_read()
    card = await first_card(crowd, feed)

    assert await crowd.talk("mia", "save", under=card) == []
    assert await crowd.talk("mia", "why would we want this?", under=card) == []
    assert await crowd.talk("mia", "focus on lunch") == []
    await crowd.command("mia", "sources")

    assert len(await stored(crowd, "SELECT id FROM inbox")) == 2 and "Saved" not in card.text


async def test_a_button_works_only_in_its_own_channel(crowd, feed):
    card = await first_card(crowd, feed)
    crowd.move_to("elsewhere")

    refusal = await crowd.press("mia", crowd.copy_here(card), "Details")

    assert refusal.one("do not know that button").private_to == "mia" and len(refusal) == 1


async def test_a_reply_that_arrives_three_times_once_after_a_restart_is_answered_once(crowd, feed):
    card = await first_card(crowd, feed)
    assert len(await crowd.reply("mia", card, "why")) == 1
    assert await crowd.replay() == []
    await crowd.restart()
    assert await crowd.replay() == []

    await crowd.press("mia", card, "Save")
    await crowd.replay()
    assert "Saved by mia" in card.text


async def test_help_begins_with_examples_and_groups_what_the_person_may_use(crowd):
    member, manager = [(await crowd.command(who, "help")).one().text for who in ("ben", "mia")]
    assert "verify: we keep backups" in member and "watch, watches, watches check" in member
    assert "follow arxiv:cs.DB" in manager and "follow" not in member
