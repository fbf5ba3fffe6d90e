"""Links that were stored before there were connectors."""

from core.base.store.database import connect, rows
from core.base.store.migrations import migrate
from tests.harness import started
from tests.knowledge.documents.looking import changes, quotes
from tests.standins.web import Site
from tests.upgrade.kept import KEPT, load

LINKED = """
WITH link AS (
    INSERT INTO links (channel_id, address, shelf_id, author)
    SELECT channel_id, %(url)s, shelf_id, author FROM documents JOIN entries USING (id)
    ORDER BY id LIMIT 1 RETURNING *)
UPDATE document_names SET name = %(url)s, url = %(url)s, source = %(url)s, link_id = link.id
FROM link WHERE document_names.id = (
    SELECT id FROM document_names ORDER BY document_id, id LIMIT 1)
RETURNING (SELECT key FROM channels WHERE id = link.channel_id)
"""


async def test_a_public_page_of_a_wiki_goes_on_syncing_without_its_credential(new_database):
    await load(KEPT / "0.2.0/database.sql.gz", database := new_database())
    async with Site() as site:
        url = site.serve("/display/ENG/Limits", "Quokkas stay for a fortnight. " * 400)
        async with await connect(database) as db:
            ((channel,),) = (row.values() for row in await rows(db, LINKED, {"url": url}))
            await migrate(db)
        settings = {"CONFLUENCE_URL": site.url(), "CONFLUENCE_TOKEN": "made-up-token"}
        async with started(database, INSIGHTGAP_EMBEDDING_MODEL="off", **settings) as bot:
            assert changes(await bot.run("docs sync", channel=channel)) == {url: "replaced"}
            assert await quotes(bot, "quokkas", channel)
        assert "Authorization" not in site.visits[0].headers
