"""`forget me`, for what tools were given and what they wrote."""

from collections.abc import Sequence

from core.chat.erasure import SETTINGS_STAY, Eraser, Erasure


async def _erase(erasure: Erasure) -> Sequence[str]:
    await erasure.delete("channel_files")
    await erasure.run(
        "DELETE FROM audit_arguments USING audit"
        " WHERE audit.id = audit_id AND author = %(author)s AND channel_id = ANY (%(channels)s)"
    )
    settings = [SETTINGS_STAY] * bool(await erasure.disown("tool_grants", "tool_rules"))
    return [*settings, "Audit lines: who used which tool and when, without the arguments."]


ERASER = Eraser(
    tables=("channel_files", "audit_arguments", "tool_grants", "tool_rules"), erase=_erase
)
