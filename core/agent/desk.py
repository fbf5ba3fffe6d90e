"""What the agents work with."""

from dataclasses import dataclass

from core.actions.approvals.desk import Approvals
from core.artifacts.artifacts import Artifacts
from core.browsing.browser import Browser
from core.learning.desk import Desk as Learning
from core.library.library import Library
from core.memory.mind import Mind
from core.models.chat import ChatModels
from core.research.research import Research
from core.skills.desk import Desk as Skills


@dataclass(frozen=True, slots=True, kw_only=True)
class Desk:
    models: ChatModels
    library: Library
    mind: Mind
    browser: Browser
    artifacts: Artifacts
    research: Research
    approvals: Approvals
    skills: Skills
    learning: Learning
