"""The digest's commands, buttons and jobs, bound to their handlers."""

from __future__ import annotations

from functools import partial

from core.base.chat.events import Role
from core.base.chat.request import Request, Result
from core.base.chat.router import Action, Feature
from core.base.runs.run import Graph, OneStep, Run
from core.base.services import Services
from core.features.digest import (
    cards,
    commands,
    interests,
    polls,
    schedules,
    sources,
    suggestions,
    votes,
)
from core.features.digest.digest import digest, more
from core.knowledge.documents.catalog import SUGGEST_SOURCES


def feature(services: Services) -> Feature:
    build = OneStep("write", partial(_write_back, services))
    update = Graph(name="update", version=1, build=build, on_stop=_withdraw_update)
    draft_update = partial(_draft_update, services, update)
    return Feature(
        commands={
            commands.DIGEST: partial(digest, services),
            commands.MORE: partial(more, services),
            commands.FOLLOW: partial(suggestions.follow_or_suggest, services),
            commands.UNFOLLOW: partial(sources.unfollow, services),
            commands.SOURCES: partial(suggestions.list_and_offer, services),
            commands.FOCUS: interests.focus,
            commands.SEED: partial(sources.seed, services),
            commands.MUTE: interests.mute,
            commands.UNMUTE: interests.unmute,
            commands.SCHEDULE: partial(schedules.schedule, services),
            commands.SAVE: partial(votes.vote, saved=True),
            commands.IGNORE: partial(votes.vote, saved=False),
            commands.WHY: votes.why,
            commands.REMOVE: votes.remove,
            commands.DRAFT_UPDATE: draft_update,
            commands.NOT_A_CONFLICT: _not_a_conflict,
            commands.SAVED: votes.list_saved,
            commands.SETUP: schedules.offer_setup,
        },
        actions={
            "feed.save": Action(handler=partial(votes.press_vote, saved=True)),
            "feed.ignore": Action(handler=partial(votes.press_vote, saved=False)),
            "feed.details": Action(handler=votes.why),
            "feed.remove": Action(handler=votes.remove, role=Role.MANAGER),
            "feed.verify": Action(handler=partial(_verify_claim, services), slow=True),
            "feed.draft_update": Action(handler=draft_update, slow=True),
            "feed.not_a_conflict": Action(handler=_not_a_conflict, role=Role.MANAGER),
            "feed.more": Action(handler=partial(more, services), slow=True),
            suggestions.SUGGEST_ACTION: Action(
                handler=partial(suggestions.suggest, services), role=Role.MANAGER, slow=True
            ),
            suggestions.FOLLOW_ACTION: Action(
                handler=partial(suggestions.press_follow, services), role=Role.MANAGER, slow=True
            ),
            "feed.setup": Action(
                handler=partial(schedules.set_up, services), role=Role.MANAGER, slow=True
            ),
        },
        jobs={
            SUGGEST_SOURCES: partial(suggestions.offer, services),
            polls.POLL: partial(polls.poll_in_background, services),
            schedules.SCHEDULED_DIGEST: partial(schedules.post_scheduled, services),
        },
        graphs=(update,),
        sweeps=(partial(schedules.sweep_schedules, services), polls.sweep_sources),
        suggesters={
            "sources": sources.suggest_sources,
            "cards": cards.suggest_cards,
            "mutes": interests.suggest_mutes,
        },
        on_invited=schedules.offer_setup,
        withdrawers={
            cards.COMPARED: cards.withdraw_comparison,
            cards.WORDING: cards.withdraw_wording,
            cards.REASON: cards.withdraw_reason,
        },
        erasers=(interests.ERASER,),
    )


# These load numpy and the checker, which `sources` or a vote should not wait for.


async def _verify_claim(services: Services, request: Request, *, card: str) -> Result:
    from core.features.digest.conflicts import verify_claim

    return await verify_claim(services, request, card)


async def _draft_update(
    services: Services, graph: Graph, request: Request, *, card: str = ""
) -> Result:
    from core.features.digest.updates import draft_update

    return await draft_update(services, graph, request, card)


async def _write_back(services: Services, run: Run) -> None:
    from core.features.digest.updates import write_back

    await write_back(services, run)


async def _withdraw_update(run: Run) -> None:
    from core.features.actions.calls import withdraw_all

    await withdraw_all(run)


async def _not_a_conflict(request: Request, *, card: str = "") -> Result:
    from core.features.digest.conflicts import not_a_conflict

    return await not_a_conflict(request, card)
