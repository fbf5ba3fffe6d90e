from tests.library.looking import tables_holding
from tests.research.world import MEMORY, QUESTION, Researcher, Web
from tests.standins.model import ModelServer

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
