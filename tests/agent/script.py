"""A model that answers by what it is asked for, since steps run in parallel."""

import json
import re

from tests.features.research.world import Researcher, stating, step_of
from tests.standins.model import prompt_of
from tests.standins.routing import plainly

VENDOR = "vendor@example.org"
SPECS = "# Hardware\n\nThe Kestrel board has 4 GB of memory in our rack codenamed Bluefinch.\n"


def plan(*steps, web=""):
    """Each step is its agent, its task, and then the steps that it needs.

    `web` has the words of the request that ask for the web.
    """
    return {
        "steps": [
            {"agent": agent, "task": task, "needs": needs, "asks_for_web": web}
            for agent, task, *needs in steps
        ]
    }


def calls(*chosen):
    return {"calls": [{"tool": tool, "arguments": json.dumps(given)} for tool, given in chosen]}


def mailing(to=VENDOR, body="{results}", subject="Kestrel"):
    return ("send_email", {"to": to, "subject": subject, "body": body})


def calculating(body):
    """Any other request gets no call, which leaves a mail to the grammar of `mail`."""
    part = re.split("Request: |part of it: ", body["messages"][1]["content"])[-1]
    found = re.match(r"(?:what is|calculate) (\d[^?]*)", part)
    return calls(("calculator", {"expression": found[1]})) if found else calls()


def in_turn(*replies):
    """The last one stays."""
    left = list(replies)
    return lambda body: left.pop(0) if len(left) > 1 else left[0]


def kind_of(body):
    kind = step_of(body)
    return "own words" if kind == "answer" and "in plain text" in prompt_of(body) else kind


class Assistant(Researcher):
    """`steps["steps"]` answers the routing call."""

    def __init__(self):
        super().__init__()
        self.steps |= {
            "steps": plainly,
            "calls": calculating,
            "left_out": {"left_out": ""},
            "advice": {"advice": "Take more care."},
            "own words": {"answer": "Frank Herbert wrote it in 1965."},
            "parts": lambda body: {
                "parts": [{"text": s["text"], "cites": s["sentences"]} for s in stating(body)[:3]]
            },
        }

    def __call__(self, body):
        reply = self.steps[kind_of(body)]
        return reply(body) if callable(reply) else reply
