"""Jobs and posts that an earlier release queued, in a form that this one no longer has."""

from psycopg.types.json import Jsonb

from core.base.store.database import connect, one, rows
from core.base.store.migrations import migrate
from core.base.tools.tool import hash_of
from tests.upgrade.kept import KEPT, load


async def test_a_change_that_waited_for_its_audit_line_gets_exactly_one(new_database):
    await load(KEPT / "0.2.0/database.sql.gz", url := new_database())
    async with await connect(url) as db:
        channel = (await one(db, "SELECT min(id) FROM channels"))["min"]
        for reason in ("change=off", "change=on"):
            job = {"channel_id": channel, "person": "slack:ANA", "command": "web", "token": "1f"}
            await db.execute(
                "INSERT INTO procrastinate_jobs (queue_name, task_name, args)"
                " VALUES ('short', 'audit.change', %s)",
                [Jsonb(job | {"reason": reason})],
            )
        await db.execute(  # The first job wrote its line, and its worker then died.
            "INSERT INTO audit (channel_id, person, tool, outcome, reason, hash, approvers)"
            " VALUES (%s, 'slack:ANA', 'web', 'changed', 'change=off', %s, '{}')",
            [channel, hash_of("change=off", "1f")],
        )

        await migrate(db)

        lines = await rows(db, "SELECT * FROM audit WHERE person = 'slack:ANA' ORDER BY id")
        assert [(line["tool"], line["outcome"], line["reason"]) for line in lines] == [
            ("web", "changed", "change=off"),
            ("web", "changed", "change=on"),
        ]
        assert not await rows(db, "SELECT FROM procrastinate_jobs WHERE task_name = 'audit.change'")


async def test_a_post_still_knows_which_of_its_parts_had_files(new_database):
    await load(KEPT / "0.2.0/database.sql.gz", url := new_database())
    async with await connect(url) as db:
        post = (await one(db, "SELECT min(id) FROM outbox"))["min"]
        await db.execute("UPDATE outbox SET hashes = '{a1,file:b2,c3}' WHERE id = %s", [post])

        await migrate(db)

        assert await rows(
            db, "SELECT id, hashes, with_files FROM outbox WHERE with_files <> '{}'"
        ) == [{"id": post, "hashes": ["a1", "b2", "c3"], "with_files": [1]}]
