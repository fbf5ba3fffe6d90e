"""A skill's steps as a plan. It runs alike each time and with no model, so its steps have a form."""

import re
from collections.abc import Sequence

from core.agent.plan import Step, points_back, with_theirs
from core.base.text.terms import STOP_WORDS
from core.features.skills.records import SkillStep

_COURTESY = r"(?i)^(?:(?:please|also|then|and|now|first|finally|(?:can|could|would) you),?\s+)*"
# How a step that names no agent opens. Saved skills are written in these forms.
_OPENINGS = {
    "research": r"(?:do (?:some |a )?)?(?:(?P<effort>quick|deep)(?:ly)? )?research\b"
    r"(?: (?:on|about|into)\b)?",
    "web": r"search (?:(?:on )?the (?:web|internet)|online) for\b"
    r"|(?=(?:search|look|check)\b[^.?!]*?\b(?:the (?:web|internet)(?: for\b|\W*$)|online for\b))",
    "coding": r"(?:write|run|execute)\b[^,.\n]{0,30}?(?:\b(?:python|script|program)\b|```)",
    "tools": r"(?:(?:e-?)?mail|send|forward) (?:(?:it|that|this|them|the|an?|to)\b|\S*@|.* to \S*[@#])"
    r"|post (?!mortem).*\b(?:to|in) |submit\b.*\b(?:form|webhook|https?)\b|calculate .*\d|compute [(\d]"
    r"|(?:open|create|file) an? (?:github )?issue\b|(?:list|read|delete) (?:the )?files?\b"
    r"|(?:use|call) (?:the )?(?:tool )?\w+_\w+",
    "artifacts": r"(?:save|export)\b.*\b(?:pdf|docx|word|markdown|artifact)\b",
    "general": r"(?:read|open|fetch|summari[sz]e) https?://",
    "documents": "",
}
_AROUND_A_SUBJECT = re.compile(
    r"please|find|get|show|give|send|export|latest|last|artifacts?|file|document|pdf|docx|word|md|markdown"
)
_CHECKS = re.compile(r"(?:(?:double|fact|cross)[- ]?)?check\b|verify\b|confirm\b", re.IGNORECASE)


def steps_for(given: Sequence[SkillStep]) -> list[Step]:
    steps: list[Step] = []
    for n, each in enumerate(given, start=1):
        task = re.sub(_COURTESY, "", each.task)
        form, opening = next(
            (form, found)
            for form, pattern in _OPENINGS.items()
            if (found := re.match(pattern, task, re.IGNORECASE | re.DOTALL))
        )
        agent, searches = each.agent or form, form in ("web", "research")
        follows = points_back(task) or agent == "artifacts"
        if searches and agent in ("web", "research", "general"):
            task = task[opening.end() :].strip(" :")
        elif not agent == form == "tools":  # Its first words may be its subject: "First aid".
            task = each.task
        steps.append(
            Step(
                n=n,
                agent="general" if agent == "web" else agent,
                task=task,
                needs=with_theirs(steps, range(1, n) if follows else ()),
                web=searches or agent in ("web", "research"),
                effort=(opening.groupdict().get("effort") or "").lower(),
            )
        )
    return steps


def agent_of(step: Step) -> str:
    """Skills, and plans that were stored earlier, give a check to the documents agent."""
    checks = step.agent == "documents" and step.refers_back is None and _CHECKS.match(step.task)
    return "verify" if checks else step.agent


def report_meant(step: Step) -> str:
    """The router gives only the subject of a report to fetch, and a skill its whole order."""
    if step.refers_back is not None:
        return step.task
    words = re.findall(r"\w+", step.task.lower())
    return " ".join(w for w in words if w not in STOP_WORDS and not _AROUND_A_SUBJECT.fullmatch(w))
