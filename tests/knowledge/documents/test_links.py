import io
import zipfile

import pytest

from tests.knowledge.documents.looking import changes, names, quotes, sql, tables_holding
from tests.knowledge.documents.test_adding import zipped

POLICY = "We keep audit logs for 180 days. Backups are kept for a year."
SIGN_IN = '<html><title>Sign in</title><form><input name="u"><input type="password"></form></html>'


@pytest.fixture
def next_day(plain_bot, sweep):
    async def next_day():
        day = "interval '25 hours'"
        await sql(
            plain_bot,
            f"UPDATE links SET due_at = due_at - {day}, doubted_since = doubted_since - {day};"
            f"UPDATE document_names SET gone_at = gone_at - {day}",
        )
        await sweep(plain_bot)

    return next_day


async def test_a_page_added_again_with_its_address_encoded_is_one_document(plain_bot, site):
    await plain_bot.run(["docs", "add", site.serve("/café-limits", "Limit is 30 days")])
    site.serve("/café-limits", "Limit is 14 days")

    await plain_bot.run(["docs", "add", site.url("/caf%C3%A9%2Dlimits")])

    assert len(await names(plain_bot)) == 1
    assert await quotes(plain_bot, "limit") == ["Limit is 14 days"]


async def test_a_link_is_read_again_after_a_day_and_not_before(plain_bot, site, sweep, next_day):
    await plain_bot.run(["docs", "add", site.serve("/limits", "Limit is 30 days")])
    site.serve("/limits", "Limit is 14 days")

    await sweep(plain_bot)
    assert await quotes(plain_bot, "limit") == ["Limit is 30 days"]
    await next_day()
    assert await quotes(plain_bot, "limit") == ["Limit is 14 days"]


async def test_a_page_that_is_gone_stops_answering_and_comes_back_whole(plain_bot, site, next_day):
    url = site.serve("/limits", POLICY)
    await plain_bot.run(["docs", "add", url, "--share", "sales"])
    await plain_bot.run("docs add --name lunch --text Lunch is at noon.")
    await plain_bot.run("ask how long do we keep audit logs?")
    await plain_bot.run("watch we keep audit logs for 180 days")

    site.serve("/limits", "Gone", status=404)
    synced = await plain_bot.run("docs sync")
    assert [(each["name"], each["status"]) for each in synced["documents"]] == [(url, "removed")]
    assert (await plain_bot.run("docs remove lunch"))["removed"] == ["lunch"]
    for _ in range(5):
        await next_day()
    assert await quotes(plain_bot, "logs") == await quotes(plain_bot, "logs", "sales") == []
    assert (await plain_bot.run("docs list"))["gone"] == [url]

    site.serve("/limits", POLICY)
    assert changes(await plain_bot.run("docs sync")) == {url: "restored"}
    assert await names(plain_bot, "sales") == [url]
    assert len((await plain_bot.run("watches"))["watches"]) == 1
    assert await sql(plain_bot, "SELECT 1 FROM answers WHERE question LIKE 'how long%'")


async def test_a_page_that_stays_gone_is_erased_and_may_still_return(plain_bot, site, next_day):
    url = site.serve("/limits", "Quokkas stay 30 days.")
    await plain_bot.run(["docs", "add", url])
    await plain_bot.run("ask how long do they stay?")

    site.serve("/limits", "Gone", status=410)
    for _ in range(8):
        await next_day()
    assert await tables_holding(plain_bot, "uokka") == set()

    site.serve("/limits", "Limit is 7 days")
    await next_day()
    assert await names(plain_bot) == [url]


async def test_a_page_that_is_gone_can_be_erased_at_once(plain_bot, site, next_day):
    url = site.serve("/limits", "Quokkas stay 30 days.")
    await plain_bot.run(["docs", "add", url])
    site.serve("/limits", "Gone", status=404)
    await next_day()

    await plain_bot.run(["docs", "remove", url])

    assert await tables_holding(plain_bot, "uokka") == set()


@pytest.mark.parametrize("body", [POLICY, zipped(a=POLICY)], ids=["page", "zip"])
async def test_a_maintenance_page_replaces_nothing_until_it_has_held(
    plain_bot, site, next_day, body
):
    await plain_bot.run(["docs", "add", site.serve("/limits", body)])

    for outage in range(2):  # The days of one do not count towards the next.
        for day in range(3):
            site.serve("/limits", f"Wartungsarbeiten, bis {outage}{day} Uhr.")
            await next_day()
            assert "180 days" in (await quotes(plain_bot, "audit logs"))[0]
        assert "may be down" in await plain_bot.read("docs list")
        site.serve("/limits", body)
        await next_day()

    site.serve("/limits", "This policy was withdrawn.")
    for _ in range(4):
        await next_day()
    assert await quotes(plain_bot, "policy audit logs") == ["This policy was withdrawn."]


async def test_a_page_that_turns_into_another_of_its_site_is_doubted(plain_bot, site):
    home = " ".join(f"Welcome to part {number}." for number in range(200))
    await plain_bot.run(["docs", "add", site.serve("/", home), site.serve("/limits", POLICY)])
    site.serve("/limits", home)

    assert changes(await plain_bot.run("docs sync"))[site.url("/limits")] == "doubted"
    assert "180 days" in (await quotes(plain_bot, "audit logs"))[0]


@pytest.mark.parametrize(("body", "status"), [(SIGN_IN, 200), ("Who are you?", 401)])
async def test_a_page_that_is_locked_stops_answering_and_is_kept(
    plain_bot, site, next_day, body, status
):
    url = site.serve("/limits", "Limit is 30 days")
    await plain_bot.run(["docs", "add", url])
    site.serve("/limits", body, status=status)

    for _ in range(9):
        await next_day()
    assert await quotes(plain_bot, "limit") == []

    site.serve("/limits", "Limit is 30 days")
    assert changes(await plain_bot.run("docs sync")) == {url: "restored"}


async def test_a_page_that_is_refused_for_good_stops_answering(plain_bot, site, next_day):
    url = site.serve("/limits", "Limit is 30 days")
    await plain_bot.run(["docs", "add", url])
    site.serve("/limits", "No", status=403)

    await next_day()
    await next_day()
    assert await quotes(plain_bot, "limit") == []

    site.serve("/limits", "Limit is 30 days")
    assert changes(await plain_bot.run("docs sync")) == {url: "restored"}


@pytest.mark.parametrize(("body", "status"), [("Down", 503), ("No", 403), (b"PK\x03\x04 cut", 200)])
async def test_a_failing_source_erases_nothing(plain_bot, site, next_day, body, status):
    await plain_bot.run(["docs", "add", site.serve("/wiki.zip", zipped(a="Apples.", b="Beans."))])
    before = await names(plain_bot)
    site.serve("/wiki.zip", body, status=status)

    await next_day()

    listed = await plain_bot.run("docs list")
    assert len(before) == 2
    assert await names(plain_bot) == before
    assert "last sync" in listed["notes"][0]


async def test_a_sync_follows_changes_and_deletions_in_an_archive(plain_bot, site):
    url = site.serve("/wiki.zip", zipped(a="Apples.", b="Beans.", c="Corn."))
    await plain_bot.run(["docs", "add", url, "--share", "sales"])
    assert set(changes(await plain_bot.run("docs sync")).values()) == {"unchanged"}
    site.serve("/wiki.zip", zipped(a="Apples.", b="Broad beans.", d="Dates."))

    synced = await plain_bot.run("docs sync")

    assert {name[-4:]: change for name, change in changes(synced).items()} == {
        "a.md": "unchanged",
        "b.md": "replaced",
        "c.md": "removed",
        "d.md": "added",
    }
    assert await quotes(plain_bot, "dates corn", "sales") == ["Dates."]


async def test_a_removed_file_stays_away_until_its_link_is_added_again(plain_bot, site, next_day):
    url = site.serve("/wiki.zip", zipped(a="Apples.", b="Beans."))
    await plain_bot.run(["docs", "add", url])

    await plain_bot.run("docs remove b.md")
    site.serve("/wiki.zip", zipped(a="Green apples.", b="Beans."))
    await next_day()
    assert await quotes(plain_bot, "apples beans") == ["Green apples."]

    await plain_bot.run(["docs", "add", url])
    assert await quotes(plain_bot, "beans") == ["Beans."]


async def test_a_file_that_was_unshared_stays_so_in_its_next_version(plain_bot, site, next_day):
    url = site.serve("/wiki.zip", zipped(a="Apples.", b="Beans."))
    await plain_bot.run(["docs", "add", url, "--share", "sales"])
    await plain_bot.run("unshare b.md")
    site.serve("/wiki.zip", zipped(a="Apples.", b="Broad beans."))

    await next_day()

    assert await quotes(plain_bot, "apples beans", "sales") == ["Apples."]


@pytest.mark.parametrize("body", ["A page.", zipped(a="Apples.", b="Beans.")], ids=["page", "zip"])
async def test_a_removed_link_is_not_fetched_again(plain_bot, site, next_day, body):
    url = site.serve("/source", body)
    await plain_bot.run(["docs", "add", url])

    await plain_bot.run(["docs", "remove", url])
    await next_day()

    assert len(site.visits_to("/source")) == 1
    assert await names(plain_bot) == []


async def test_a_link_that_never_worked_is_not_kept(plain_bot, site):
    added = await plain_bot.run(["docs", "add", site.serve("/doc", SIGN_IN), site.url("/typo")])

    assert list(changes(added).values()) == ["sign_in_page", "gone"]
    assert (await plain_bot.run("docs list"))["links"] == []


async def test_a_sync_leaves_alone_what_a_person_put_in_its_place(plain_bot, site, next_day):
    url = site.serve("/faq", "Old apples.")
    await plain_bot.run(["docs", "add", url])
    await plain_bot.run(["docs", "add", "--replace", "--name", url, "--text", "My apples."])

    await next_day()

    assert await quotes(plain_bot, "apples") == ["My apples."]


async def test_a_damaged_inner_archive_keeps_its_files(plain_bot, site, next_day):
    def outer(inner):
        archive = io.BytesIO()
        with zipfile.ZipFile(archive, "w") as writer:
            writer.writestr("inner.zip", inner)
        return archive.getvalue()

    await plain_bot.run(["docs", "add", site.serve("/all.zip", outer(zipped(a="Apples.")))])
    site.serve("/all.zip", outer(zipped(a="Apples.")[:40]))

    await next_day()

    assert await quotes(plain_bot, "apples") == ["Apples."]


async def test_a_mistyped_file_of_a_linked_archive_removes_nothing(plain_bot, site):
    url = site.serve("/wiki.zip", zipped(a="Apples.", b="Beans."))
    await plain_bot.run(["docs", "add", url])

    assert (await plain_bot.run(["docs", "remove", f"{url}#c.md"]))["error"]["code"] == "not_found"
