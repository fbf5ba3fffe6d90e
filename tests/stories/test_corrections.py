"""A document gets a new version, and the threads that quoted it hear what changed."""

from datetime import timedelta

from core.base.store.jobs import InlineJobs
from core.features.corrections import MOST_THREADS
from core.features.retention import prune
from tests.features.watches.world import after_a_tick
from tests.knowledge.documents.looking import sql
from tests.knowledge.memory.looking import dump

QUESTION = "How long do we keep audit logs?"
MARK = "A source has changed"
LUNCH = "# Lunch\n\n" + "Soup is served at noon in the canteen on the ground floor. " * 4


def policy(logs="We keep audit logs for 180 days.", lunch=LUNCH):
    return f"# Logs\n\n{logs}\n\n{lunch}"


async def publish(team, folder, text):
    (folder / "policy.md").write_text(text)
    await team.bot.run(["docs", "add", str(folder / "policy.md")], channel=team.key)
    return await after_a_tick(team)


async def test_a_thread_is_told_once_of_each_change_to_what_it_was_quoted(crowd, tmp_path):
    await publish(crowd, tmp_path, policy())
    answer = (await crowd.command("ben", f"ask {QUESTION}")).public.one("180 days")

    assert not await publish(crowd, tmp_path, policy(lunch=LUNCH.replace("noon", "one")))
    assert not await publish(
        crowd, tmp_path, f"{LUNCH}\n\n# Audit\n\n- we keep **audit**\n  logs for 180 days"
    )
    assert MARK not in crowd.messages.text
    await prune(crowd.bot.database, InlineJobs({}), timedelta(), seconds=60)

    (notice,) = await publish(crowd, tmp_path, policy("We keep audit logs for 270 days."))
    assert notice.is_under(answer) and "180" in notice.text and "270" in notice.text
    marked = crowd.messages.one(MARK)
    assert "180 days" in marked.text and "Sources" in marked.buttons

    await crowd.restart()
    assert not await publish(crowd, tmp_path, policy("We keep audit logs for 270 days.", lunch=""))
    (again,) = await publish(crowd, tmp_path, policy("We do not keep audit logs for 270 days."))
    assert "not" in again.text and "180" not in again.text
    (gone,) = await publish(crowd, tmp_path, LUNCH)
    assert "no longer says" in gone.text

    await crowd.command("mia", "docs remove policy.md")
    assert "270" not in crowd.messages.public.text
    assert not [name for name, text in (await dump(crowd.bot)).items() if "270 days" in text]


async def test_one_edit_does_not_flood_a_channel(crowd):
    await crowd.mention("ana", "docs add", files={"logs.txt": b"We keep audit logs for 180 days."})
    for _ in range(MOST_THREADS + 2):
        await crowd.command("ben", f"ask {QUESTION}")

    newer = {"logs.txt": b"We keep audit logs for 270 days."}
    await crowd.mention("ana", "docs add --replace", files=newer)
    await after_a_tick(crowd)

    assert len(crowd.messages.containing("Correction.")) == MOST_THREADS
    marked = crowd.messages.containing(MARK)
    assert ["270" in each.text for each in marked] == [True] * 2 + [False] * MOST_THREADS
    await crowd.command("mia", "docs remove logs.txt")
    assert "270" not in crowd.messages.public.text


async def test_a_report_is_corrected_when_its_linked_page_changes_and_keeps_its_file(crowd, site):
    url = site.serve("/policy.md", policy())
    await crowd.command("ana", f"docs add {url}")
    await crowd.command("ana", "web off")
    await crowd.command("ana", "research how long we keep audit logs")
    files = [each.files for each in crowd.messages if each.files]

    site.serve("/policy.md", policy("We keep audit logs for 270 days."))
    await crowd.command("ana", "docs sync")
    await after_a_tick(crowd)

    assert "270" in crowd.messages.one("Correction.").text
    assert crowd.messages.one(MARK) and crowd.messages.offering("PDF")
    assert files and [each.files for each in crowd.messages if each.files] == files


async def test_a_channel_is_told_only_for_as_long_as_it_sees_the_document(crowd, tmp_path):
    await publish(crowd, tmp_path, policy())
    owner, file = crowd.key, tmp_path / "policy.md"
    crowd.move_to("sales")
    await crowd.command("ana", "docs list")
    await crowd.bot.run(f"docs share policy.md --to {crowd.key}", channel=owner)
    assert "180 days" in (await crowd.command("ben", f"ask {QUESTION}")).text

    file.write_text(policy("We keep audit logs for 270 days."))
    await crowd.bot.run(["docs", "add", str(file)], channel=owner)
    await after_a_tick(crowd)
    assert "270" in crowd.messages.one("Correction.").text

    await crowd.bot.run("unshare policy.md", channel=owner)
    file.write_text(policy("We keep audit logs for 365 days."))
    await crowd.bot.run(["docs", "add", str(file)], channel=owner)
    await after_a_tick(crowd)
    assert "270" not in crowd.messages.text and "365" not in crowd.messages.text


async def test_a_direct_message_is_told_while_its_person_is_in_the_channel(crowd, tmp_path):
    await crowd.restart(INSIGHTGAP_DISCORD_DMS="true")
    await crowd.command("mia", "docs list")
    await publish(crowd, tmp_path, policy())
    for who in ("ana", "mia"):
        assert "180 days" in (await crowd.tell(who, f"ask: {QUESTION}")).text
    crowd.leave("ana", "general")

    for lunch in (LUNCH, ""):
        await publish(crowd, tmp_path, policy("We keep audit logs for 270 days.", lunch))

    notice = crowd.messages.one("270")
    assert "Correction." in notice.text and notice.private_to == "mia"
    assert crowd.messages.one(MARK).private_to == "mia"
    await crowd.command("mia", "docs remove policy.md")
    assert "270" not in crowd.messages.text


async def test_what_a_newer_parser_reads_otherwise_is_no_change(crowd, tmp_path):
    await publish(crowd, tmp_path, policy())
    await sql(crowd.bot, "UPDATE passages SET text = replace(text, 'days.', 'dayz.') RETURNING id")
    assert "180 dayz" in (await crowd.command("ben", f"ask {QUESTION}")).text

    await sql(crowd.bot, "UPDATE documents SET reread_at = 'epoch' RETURNING id")
    assert not await after_a_tick(crowd)
    assert not await publish(crowd, tmp_path, policy(lunch=""))

    (notice,) = await publish(crowd, tmp_path, policy("We keep audit logs for 270 days."))
    assert "180" in notice.text and "270" in notice.text


async def test_a_watched_verdict_gets_one_message_for_one_change(crowd, tmp_path):
    await publish(crowd, tmp_path, policy())
    verdict = await crowd.command("ana", "verify We keep audit logs for 180 days.")
    await crowd.press("ana", verdict.offering("Watch"), "Watch")

    await publish(crowd, tmp_path, policy("We keep audit logs for 270 days."))

    assert "270" in crowd.messages.one(MARK).text
    assert len(crowd.messages.containing("270")) == 2  # The other is the watch's alert.
