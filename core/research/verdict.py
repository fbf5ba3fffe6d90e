"""For a claim, a verdict takes the place of the lead. It is reached as `verify` reaches its own."""

from core.library.answers.claims import Claim
from core.library.answers.gathering import Gathered
from core.library.answers.judging import judge
from core.library.answers.verdicts import Finding as Verdict
from core.library.answers.verdicts import unjudged
from core.research.desk import Desk, State
from core.research.dossier import Dossier, dossier_of
from core.research.model import Model
from core.research.writing import evidence_of
from core.runs.run import Run

_CLOSEST = 3


async def judge_claim(desk: Desk, run: Run, state: State) -> None:
    dossier, model = await dossier_of(run), Model(desk, run)
    if not dossier.findings:
        return
    claim, gathered = Claim(dossier.task.question), _gathered(dossier)
    if verdict := await model.attempt(lambda: judge(desk.models, run.payer, claim, gathered)):
        await run.save("written:verdict", verdict)
        await run.verdict(verdict.verdict)
    await model.note_failure("The closest quotes are shown without a verdict.")


async def verdict_of(run: Run, dossier: Dossier) -> Verdict:
    judged = await run.load("written:verdict", Verdict)
    return judged or unjudged(Claim(dossier.task.question), _gathered(dossier).closest)


def _gathered(dossier: Dossier) -> Gathered:
    return Gathered(
        evidence=evidence_of(dossier, (s for each in dossier.findings for s in each.cited)),
        closest=tuple(each.cited[0] for each in dossier.findings[:_CLOSEST]),
        documents_searched=0,
        notes=(),
    )
