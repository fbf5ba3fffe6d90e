from tests.features.research.world import MEMORY, QUESTION, TEARDOWN, Researcher, Web
from tests.knowledge.documents.looking import tables_holding
from tests.standins.model import ModelServer
from tests.standins.relating import relating

PILOT = {"pilot.md": b"Our Kestrel board in Zanzibar has 8 GB free for edge inference.\n"}


def files_in(messages):
    return [content for seen in messages for content in seen.files.values()]


async def test_a_removed_document_is_withdrawn_from_a_report_and_its_memo(crowd, site):
    async with ModelServer(otherwise=Researcher()) as model:
        web = Web(site).site.url()
        await crowd.restart(SEARXNG_URL=web, OPENAI_BASE_URL=model.url, INSIGHTGAP_MODEL="small")
        await crowd.mention("ana", "docs add", files=PILOT)
        report = (await crowd.mention("ben", f"research: {QUESTION}")).one("Zanzibar")
        await crowd.press("ben", report, "Decision memo")
        assert [b"Zanzibar" in each for each in files_in(crowd.messages)] == [True, True]

        await crowd.command("ana", "docs remove pilot.md")

        assert await tables_holding(crowd.bot, "Zanzibar") == set()
        assert "Zanzibar" not in crowd.messages.text and not files_in(crowd.messages)
        report, _ = crowd.messages.containing("withdrawn")
        (rest,) = files_in(await crowd.press("ben", report, "Markdown"))
        assert MEMORY.encode() in rest and b"Zanzibar" not in rest


async def test_a_challenged_report_gets_a_new_version_once_and_forgets_its_challenger(crowd, site):
    async with ModelServer(otherwise=Researcher()) as model:
        web = Web(site)
        await crowd.restart(
            SEARXNG_URL=site.url(), OPENAI_BASE_URL=model.url, INSIGHTGAP_MODEL="small"
        )
        await crowd.add("cy", "member")
        report = (await crowd.mention("ben", f"research: {QUESTION} --effort quick")).one(MEMORY)
        web.publish("teardown", "Kestrel teardown", TEARDOWN)

        heard = await crowd.fill_in("cy", report, "Challenge", reason="ours swaps")
        assert TEARDOWN in heard.one("Something speaks against it.").text
        changes = heard.offering("Accept")
        assert "Before" in changes.text and "After" in changes.text
        rival = (await crowd.fill_in("mia", report, "Challenge", claim="8 GB")).offering("Accept")
        assert "Only a manager" in (await crowd.press("cy", changes, "Accept")).text

        (new,) = files_in(await crowd.press("ben", changes, "Accept"))
        assert TEARDOWN.encode() in new and b"## Challenged" in new
        assert "as version 2" in changes.text and not changes.buttons
        assert "newer version" in rival.text and rival.buttons == ["Challenge again"]

        web.publish("second", "Second teardown", "The Kestrel board has only 2 GB of memory.")
        model.otherwise.steps["pairs"] = relating(("4 GB", "2 GB"))
        again = (await crowd.fill_in("cy", rival, "Challenge again")).offering("Dismiss")
        await crowd.press("mia", again, "Dismiss")
        assert "Dismissed by mia" in again.text and not again.buttons

        await crowd.press("cy", (await crowd.command("cy", "forget me")).one(), "Erase my words")
        assert await tables_holding(crowd.bot, "swaps") == set()
        assert "version 2 of 2" in (await crowd.command("ben", "artifacts")).text
