"""The short form that gets a channel from an invitation to its first digest."""

from dataclasses import replace

from core.chat.message import Button, Form, Message, Question, code, footnote, paragraph
from core.chat.request import Request, Result, answer
from core.chat.results import messages_of
from core.errors import Problem
from core.feed.digest import digest
from core.feed.edition import lock_digests
from core.feed.feeds import Feeds
from core.feed.interests import set_focus
from core.feed.schedules import schedule

_STARTERS = (
    ("https://news.ycombinator.com/rss", "Hacker News: the front page"),
    ("https://lobste.rs/rss", "Lobsters: programming"),
    ("https://github.blog/feed/", "The GitHub Blog"),
    ("https://feeds.arstechnica.com/arstechnica/index", "Ars Technica: technology news"),
    ("https://krebsonsecurity.com/feed/", "Krebs on Security"),
    ("arxiv:cs.AI", "arXiv: artificial intelligence"),
)
_FORM = Form(
    title="Set up digests",
    submit="Start",
    questions=(
        Question(
            name="focus",
            label="What does this channel work on?",
            hint="A few topics, such as: Postgres performance, vector search",
            required=True,
            multiline=True,
        ),
        Question(
            name="sources",
            label="Your sources",
            hint="One a line: a site, a feed, github:owner/repo, arxiv:cs.CL or hn:query",
            multiline=True,
        ),
        Question(name="starters", label="Suggested sources", choices=_STARTERS),
        Question(
            name="when",
            label="When should digests come?",
            hint="For example weekdays 9:00 Europe/Berlin, or off",
            initial="weekdays 9:00",
        ),
    ),
)


async def offer_setup(request: Request) -> Result:
    blocks = (
        paragraph(
            "Hello! I read your sources and post the few stories that matter to this channel."
            " Tell me what you work on, and I will post a first digest."
        ),
        footnote("A manager can fill in the form. For everything else, use ", code("help"), "."),
    )
    start = Button(label="Set up", action="feed.setup", style="primary", form=_FORM)
    return answer(Message(blocks=blocks, buttons=(start,)))


async def set_up(
    feeds: Feeds, request: Request, *, focus: str, sources: str, starters: str, when: str
) -> Result:
    """A mistake in one answer does not cost the others."""
    await lock_digests(request.db, request.channel.id)
    if focus:
        await set_focus(request, focus)
    try:
        scheduled = await schedule(feeds, request, when=when) if when else Result()
    except Problem as problem:
        remedy = f"The rest is set up; set the time with the schedule command. {problem.remedy}"
        scheduled = Result(problem=Problem(problem.code, problem.cause, remedy))
    first = await digest(feeds, request, sources=f"{starters} {sources}".split())
    problems = [problem for problem in (first.problem, scheduled.problem) if problem]
    return replace(
        first,
        messages=(*messages_of(scheduled), *first.messages),
        problem=Problem(
            problems[0].code,
            "\n".join(p.cause for p in problems),
            " ".join(p.remedy for p in problems),
        )
        if problems
        else None,
    )
