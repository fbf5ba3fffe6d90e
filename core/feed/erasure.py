"""`forget me`, for digests. What a person wrote goes. What they only chose stays the channel's."""

from collections.abc import Sequence

from core.chat.erasure import SETTINGS_STAY, THEIRS, Eraser, Erasure
from core.chat.message import code, say
from core.chat.outbox import post, revise
from core.feed.card_message import card_key
from core.feed.cards import FROM_MEMORY


async def _erase(erasure: Erasure) -> Sequence[str]:
    reworded = {*await _erase_focus(erasure), *await _erase_seeds(erasure)}
    await erasure.run(
        """
        UPDATE cards SET content = content || jsonb_build_object(
            'why', 'The reason was erased.', 'gap', '', 'next', '', 'reasons', '[]'::jsonb)
        WHERE channel_id = ANY (%(reworded)s::bigint[])
        """,
        reworded=list(reworded),
    )
    await erasure.run(
        """
        UPDATE cards SET content = jsonb_set(content, '{reasons}', to_jsonb(ARRAY(
            SELECT reason FROM jsonb_array_elements_text(content -> 'reasons') reason
            WHERE NOT starts_with(reason, %(opening)s))))
        WHERE channel_id = ANY (%(channels)s) AND strpos(content ->> 'reasons', %(opening)s) > 0
        """,
        opening=FROM_MEMORY,
    )
    await erasure.delete("votes")
    await erasure.disown("digests")
    return (SETTINGS_STAY,) if await erasure.disown("subscriptions", "mutes", "schedules") else ()


async def _erase_focus(erasure: Erasure) -> list[int]:
    """The channels whose cards may quote it."""
    cleared = await erasure.run(f"DELETE FROM focuses WHERE {THEIRS} RETURNING channel_id")
    for row in cleared:
        told = say(
            "This channel's focus was erased, since its author asked to be forgotten.",
            *(" A manager can set a new one with ", code("focus"), "."),
        )
        await post(erasure.db, row["channel_id"], told)
    # Who wrote an earlier focus is not known, so all of those go.
    earlier = await erasure.run(
        "UPDATE digests SET focus = '' WHERE channel_id = ANY (%(channels)s) AND focus <> ''"
        " AND (channel_id, focus) NOT IN (SELECT channel_id, text FROM focuses) RETURNING channel_id"
    )
    return [row["channel_id"] for row in (*cleared, *earlier)]


async def _erase_seeds(erasure: Erasure) -> list[int]:
    seeds = await erasure.run(
        """
        SELECT items.id, subscriptions.channel_id, cards.id AS card_id
        FROM items JOIN subscriptions USING (source_id) LEFT JOIN cards ON item_id = items.id
        WHERE items.author = %(author)s AND subscriptions.channel_id = ANY (%(channels)s)
        """
    )
    for seed in seeds:
        if seed["card_id"]:
            await revise(erasure.db, seed["channel_id"], card_key(seed["card_id"]), None)
    await erasure.run("DELETE FROM items WHERE id = ANY (%(ids)s)", ids=[s["id"] for s in seeds])
    return [seed["channel_id"] for seed in seeds]


ERASER = Eraser(
    tables=("items", "subscriptions", "focuses", "mutes", "digests", "votes", "schedules"),
    erase=_erase,
)
