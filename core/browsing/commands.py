"""The command that sets a channel's rules for the web."""

from core.chat.commands import Command, Parameter
from core.chat.events import Role

WEB = Command(
    name="web",
    help="Show or change whether, and where, this channel may use the web.",
    parameters=(
        Parameter(
            name="change",
            help="Once a domain is allowed, only allowed ones are used. clear drops a domain's rule.",
            choices=("on", "off", "allow", "block", "clear"),
        ),
        Parameter(name="domains", help="Each also covers its subdomains.", kind="words"),
    ),
    examples=("web", "web off", "web block example.com", "web clear example.com"),
    role=Role.ADMIN,
)

COMMANDS = (WEB,)
