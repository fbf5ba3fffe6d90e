"""A skill's steps as a plan. It takes no model, so a step that names no agent goes by its opening."""

import re
from collections.abc import Sequence

from core.agent.agents.calls import OPENING
from core.agent.plan import COURTESY, Step, points_back, with_theirs
from core.features.skills.records import SkillStep

# Saved skills are written in these forms, which the manual lists.
_OPENINGS = {
    "research": r"(?:do (?:some |a )?)?(?:(?:quick|deep)(?:ly)? )?research\b",
    "web": r"(?:search|look|check)\b[^.?!]*?\b(?:the (?:web|internet)(?: for\b|\W*$)|online for\b)",
    "coding": r"(?:write|run|execute)\b[^,.\n]{0,30}?(?:\b(?:python|script|program)\b|```)",
    "tools": OPENING,
    "artifacts": r"(?:save|export)\b.*\b(?:pdf|docx|word|markdown|artifact)\b",
    "general": r"(?:read|open|fetch|summari[sz]e) https?://",
}
_CHECKS = re.compile(r"(?:(?:double|fact|cross)[- ]?)?check\b|verify\b|confirm\b", re.IGNORECASE)


def steps_for(given: Sequence[SkillStep]) -> list[Step]:
    steps: list[Step] = []
    for n, each in enumerate(given, start=1):
        opening = _opening_of(each.task)
        agent = each.agent or opening
        web = not {agent, opening}.isdisjoint(("web", "research"))
        follows = points_back(each.task) or agent == "artifacts"
        needs = with_theirs(steps, range(1, n) if follows else ())
        agent = "general" if agent == "web" else agent
        steps.append(Step(n=n, agent=agent, task=each.task, needs=needs, web=web))
    return steps


def agent_of(step: Step) -> str:
    """Skills, and plans that were stored earlier, give a check to the documents agent."""
    checks = step.agent == "documents" and step.refers_back is None and _CHECKS.match(step.task)
    return "verify" if checks else step.agent


def _opening_of(task: str) -> str:
    for agent, opening in _OPENINGS.items():
        if re.match(rf"{COURTESY}(?:{opening})", task, re.IGNORECASE | re.DOTALL):
            return agent
    return "documents"
