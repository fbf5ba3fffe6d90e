"""What research contributes to the bot."""

from core.chat.erasure import Eraser
from core.chat.feature import Action, Feature
from core.research.commands import RESEARCH
from core.research.erasure import erase_findings
from core.research.research import Research


def feature(research: Research) -> Feature:
    return Feature(
        commands={RESEARCH: research.research},
        actions={
            "research.subject": Action(handler=research.research_subject),
            "research.verify": Action(handler=research.verify),
            "research.rework": Action(handler=research.rework),
        },
        graphs=(research.graph, research.rework_graph),
        claims=(research.asked_to_rework,),
        erasers=(Eraser(tables=(), erase=erase_findings),),
    )
