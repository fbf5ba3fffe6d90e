from adapters.connectors.notion import Notion as NotionService
from adapters.connectors.registry import Registry
from tests.knowledge.documents.looking import names
from tests.standins.wikis import Notion

ADD = "Add for these readers"


async def test_an_admin_confirms_who_reads_a_notion_page_and_answers_cite_it(crowd):
    async with Notion() as wiki:
        wiki.add("Retention", "We keep audit logs for 180 days.", parent=wiki.top)
        crowd.bot.rewire(connectors=Registry(NotionService(wiki.token, wiki.url, None)))

        asked = await crowd.mention("ana", f"docs add {wiki.address(wiki.top)} --share workspace")
        assert "everyone in this channel, and in the workspace" in asked.text
        assert "Only an admin" in (await crowd.press("mia", asked.offering(ADD), ADD)).text
        assert await names(crowd.bot, crowd.key) == []
        await crowd.press("ana", asked.offering(ADD), ADD)

    answer = await crowd.mention("mia", "how long do we keep audit logs?")
    assert all(part in answer.text for part in ("180 days", "Retention", "edited 2025-03-04"))
