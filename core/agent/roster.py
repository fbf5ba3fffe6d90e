"""The agents. Without a model, a request goes to the first whose opening it has."""

from core.agent.agents import (
    artifacts,
    coding,
    documents,
    general,
    learning,
    memory,
    research,
    tools,
    vision,
)

_AGENTS = (
    research.AGENT,
    learning.AGENT,
    memory.AGENT,
    coding.AGENT,
    tools.AGENT,
    artifacts.AGENT,
    general.AGENT,
    documents.AGENT,
    vision.AGENT,
)
AGENTS = {agent.name: agent for agent in _AGENTS}
