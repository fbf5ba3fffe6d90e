"""The commands for digests, their sources and their cards."""

from core.base.chat.commands import Command, Parameter
from core.base.chat.events import Role

_SOURCES_HELP = (
    "Feeds, sites, changelogs, OPML files, or a query after arxiv:, github:, hn:, pypi: or search:."
)
_ADDRESS = r"\w[.:/]|^\W*/"
_CARD = Parameter(
    name="card",
    help="A card's id, or the address of an item. In a card's thread, leave it out.",
    suggest="cards",
)
_UNDO = Parameter(name="undo", help="Take the vote back.", kind="flag")

DIGEST = Command(
    name="digest",
    help="Post the best of what is new.",
    parameters=(
        Parameter(
            name="sources", help="Sources to follow first.", kind="words", looks_like=_ADDRESS
        ),
        Parameter(
            name="focus",
            help="Rank against this. It is kept if the channel has no focus yet.",
            kind="text",
            option=True,
        ),
        Parameter(
            name="size",
            help="How many cards: 5 unless given, and at most 20 in chat.",
            kind="number",
            option=True,
        ),
        Parameter(
            name="preview", help="Show it only to you, and mark nothing as posted.", kind="flag"
        ),
    ),
    examples=("digest https://lobste.rs/rss --focus databases", "digest --preview --size 10"),
    slow=True,
)
MORE = Command(
    name="more", help="Show the next five cards of the last digest.", examples=("more",), slow=True
)
FOLLOW = Command(
    name="follow",
    help="Add sources to this channel's digests, or see what its documents suggest.",
    parameters=(
        Parameter(name="sources", help=_SOURCES_HELP, kind="words", looks_like=_ADDRESS),
        Parameter(name="always", help="Post every item, whatever its rank.", kind="flag"),
    ),
    examples=("follow arxiv:cs.CL hn:postgres", "follow github:pgvector/pgvector --always"),
    role=Role.MANAGER,
    slow=True,
)
UNFOLLOW = Command(
    name="unfollow",
    help="Stop following a source.",
    parameters=(
        Parameter(
            name="source",
            help="Its address or name.",
            kind="text",
            required=True,
            suggest="sources",
        ),
    ),
    examples=("unfollow hn:postgres",),
    role=Role.MANAGER,
    slow=True,  # so that it cannot overtake the `follow` before it,
    overwrites=True,
)
SOURCES = Command(
    name="sources",
    help="List this channel's sources, and any that are failing.",
    examples=("sources",),
)
FOCUS = Command(
    name="focus",
    help="Say what this channel works on, or show it.",
    parameters=(
        Parameter(
            name="topics",
            help="A sentence or a list of topics; off clears it.",
            kind="text",
            reads_as="keywords",
        ),
    ),
    examples=("focus Postgres performance, vector search and on-call tooling",),
    setting="focus",
)
SEED = Command(
    name="seed",
    help="Add a link or a note to the next digest, and ask for more like it.",
    parameters=(
        Parameter(
            name="link_or_note",
            help="An address, or text.",
            kind="text",
            required=True,
            max_chars=6000,
            reads_as="statement",
        ),
    ),
    examples=("seed Customers keep asking for an offline mode",),
    role=Role.MANAGER,
    slow=True,
)
MUTE = Command(
    name="mute",
    help="Keep a word or a domain out of digests, or list what is muted.",
    parameters=(
        Parameter(
            name="word",
            help="A word, phrase or domain.",
            kind="text",
            max_chars=200,
            reads_as="keywords",
        ),
    ),
    examples=("mute crypto", "mute medium.com"),
)
UNMUTE = Command(
    name="unmute",
    help="Let a muted word or domain back in.",
    parameters=(
        Parameter(name="word", help="What was muted.", kind="text", required=True, suggest="mutes"),
    ),
    examples=("unmute crypto",),
    role=Role.MANAGER,
)
SCHEDULE = Command(
    name="schedule",
    help="Set when digests are posted, or show it.",
    parameters=(
        Parameter(
            name="when",
            help="Days and a time, or a cron line, then a time zone if not yours. Or off.",
            looks_like=r"^(?!an?\s).*(?:[\d*]|noon|midnight)|^(?:off|never|none)$",
            kind="text",
            max_chars=200,
        ),
    ),
    examples=("schedule weekdays 9:00 Europe/Berlin", "schedule mon,thu 14:30", "schedule off"),
    setting="schedule",
)
SAVE = Command(
    name="save",
    help="Save a card, and get more like it.",
    parameters=(_CARD, _UNDO),
    examples=("save k7m2xq4p",),
)
IGNORE = Command(
    name="ignore",
    help="Get fewer cards like this one.",
    parameters=(_CARD, _UNDO),
    examples=("ignore k7m2xq4p",),
)
WHY = Command(
    name="why",
    help="Explain why a card was shown, or an item left out.",
    parameters=(_CARD,),
    examples=("why k7m2xq4p",),
)
REMOVE = Command(
    name="remove",
    help="Take a card out of the channel.",
    parameters=(_CARD,),
    examples=("remove k7m2xq4p",),
    role=Role.MANAGER,
    overwrites=True,
)
DRAFT_UPDATE = Command(
    name="conflict draft",
    help="Draft the update that a card's conflict calls for, and ask to write it back.",
    parameters=(_CARD,),
    examples=("conflict draft k7m2xq4p",),
    slow=True,
)
NOT_A_CONFLICT = Command(
    name="conflict dismiss",
    help="Say that a card's conflict is none, so that it is not raised again.",
    parameters=(_CARD,),
    examples=("conflict dismiss k7m2xq4p",),
    role=Role.MANAGER,
    overwrites=True,
)
SAVED = Command(
    name="saved",
    help="List the cards saved in this channel.",
    parameters=(
        Parameter(name="limit", help="How many, newest first.", kind="number", option=True),
    ),
    examples=("saved --limit 20",),
)
SETUP = Command(
    name="setup",
    help="Set this channel up with a short form.",
    examples=("setup",),
    role=Role.MANAGER,
)

COMMANDS = (
    *(DIGEST, MORE, FOLLOW, UNFOLLOW, SOURCES, FOCUS, SEED, MUTE, UNMUTE, SCHEDULE),
    *(SAVE, IGNORE, WHY, REMOVE, DRAFT_UPDATE, NOT_A_CONFLICT, SAVED, SETUP),
)
