"""After each round: dig on where it gained much, and stop where it gained little."""

from collections.abc import Mapping
from dataclasses import replace

from core.research.desk import Desk, State, assignment_of
from core.research.findings import findings_of
from core.research.gain import WORTH_DIGGING, information_gain
from core.research.model import Model
from core.research.notebook import Agenda, Notebook, shared_out
from core.research.queries import fresh
from core.runs.run import Run

_VERDICTS = {"search": "dig deeper", "review": "review", "outline": "enough"}


async def adapt(desk: Desk, run: Run, state: State) -> State:
    notebook, round = Notebook(run), state["round"]
    agenda = await notebook.agenda(round)
    down = await run.load_all(f"down:{round:03}:", bool)
    if down and all(down.values()) and len(down) == len(state["aspects"]):
        await Model(desk, run).give_up(
            "The model failed for a whole round, and was not asked again."
        )
    gains = await _gains(run, agenda, round)
    leads = await _leads(run, gains, round) if round < state["last_round"] else {}
    await run.save(f"pending:{round:03}", leads)
    step = await _next_step(desk, run, state, more_to_find=bool(leads))
    await run.verdict(_VERDICTS[step])
    if step != "search":
        return {"next": step}
    queries = shared_out(leads, assignment_of(run).effort.queries)
    await notebook.set_agenda(round + 1, replace(agenda, queries=queries))
    return {"next": step, "round": round + 1}


async def _next_step(desk: Desk, run: Run, state: State, *, more_to_find: bool) -> str:
    steered = len(await run.steering()) > state.get("steers_heard", 0)
    review_due = (
        assignment_of(run).effort.rounds_after_review > 0
        and not state.get("reviewed")
        and await Model(desk, run).usable()
    )
    if not (steered or more_to_find or review_due):
        return "outline"
    if not (await desk.browser.rules(run.channel.id)).on:
        return "outline"
    if (budget := await run.budget()).low:
        await Notebook(run).note(budget.note)
        return "outline"
    return "search" if more_to_find and not steered else "review"


async def _gains(run: Run, agenda: Agenda, round: int) -> dict[int, float]:
    findings = [each for each in await findings_of(run) if each.public and not each.found_on]
    known = [each for each in findings if each.round < round]
    gains = {}
    for number in agenda.queries:
        new = [each for each in findings if (each.round, each.aspect) == (round, number)]
        gains[number] = information_gain(new, known, assignment_of(run).topic)
        title, gain = agenda.aspects[number].title, f"{gains[number]:.2f}"
        await run.trace("gain", round=round, aspect=title, findings=len(new), gain=gain)
    return gains


async def _leads(run: Run, gains: Mapping[int, float], round: int) -> dict[int, list[str]]:
    """The next queries of the aspects that gained enough, those that gained most first."""
    notebook = Notebook(run)
    read = sum(len(each.pages) for each in await notebook.readings(through=round))
    # After only a few pages, a low gain says more about the queries than about the subject.
    least = WORTH_DIGGING if read >= assignment_of(run).effort.pages else 0
    proposed = {
        number: await notebook.leads(round, number) or []
        for number in sorted(gains, key=lambda number: -gains[number])
        if gains[number] >= least
    }
    return fresh(proposed, await notebook.asked(round))
