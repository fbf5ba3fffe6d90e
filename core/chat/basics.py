"""Help and roles, as a Feature."""

from collections.abc import Sequence
from functools import partial

from core.chat import builtin
from core.chat.commands import Command
from core.chat.erasure import ERASER
from core.chat.feature import Feature
from core.chat.help import show_help
from core.chat.roles import give_role, list_roles


def basics(all_commands: Sequence[Command]) -> Feature:
    return Feature(
        commands={
            builtin.ROLE: give_role,
            builtin.ROLES: list_roles,
            builtin.BLOCK: partial(give_role, role="blocked"),
            builtin.UNBLOCK: partial(give_role, role="default"),
            builtin.HELP: partial(show_help, all_commands),
        },
        erasers=(ERASER,),
    )
