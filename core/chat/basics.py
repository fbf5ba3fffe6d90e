"""Help and roles, as a Feature."""

from functools import partial

from core.chat import builtin
from core.chat.erasure import ERASER
from core.chat.feature import Feature
from core.chat.help import Sections, show_help
from core.chat.roles import give_role, list_roles


def basics(sections: Sections) -> Feature:
    return Feature(
        commands={
            builtin.ROLE: give_role,
            builtin.ROLES: list_roles,
            builtin.BLOCK: partial(give_role, role="blocked"),
            builtin.UNBLOCK: partial(give_role, role="default"),
            builtin.HELP: partial(show_help, sections),
        },
        erasers=(ERASER,),
    )
