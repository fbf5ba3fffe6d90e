"""Telling the features that a document is new, or has a new version, however it came."""

from core.base.chat.channels import Channel
from core.base.services import Services
from core.base.store.database import Connection, rows
from core.base.store.jobs import Jobs
from core.knowledge.documents.catalog import turn_is_free


async def sweep_arrivals(
    services: Services, db: Connection, jobs: Jobs, only: Channel | None
) -> None:
    query = (
        "SELECT DISTINCT channel_id FROM new_documents WHERE channel_id = coalesce(%s, channel_id)"
    )
    for owner in await rows(db, query, [only and only.id]):
        # Files commit one by one. Waiting for the turn makes one batch of a whole sync.
        if await turn_is_free(db, owner["channel_id"]):
            query = "DELETE FROM new_documents WHERE channel_id = %s RETURNING document_id"
            ids = sorted(row["document_id"] for row in await rows(db, query, [owner["channel_id"]]))
            for tell in services.router.on_new_documents if ids else ():
                await tell(db, jobs, owner["channel_id"], ids)
