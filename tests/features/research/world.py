"""A small web with a search engine, and a model that does each step of research sensibly."""

import re

from core.base.text.terms import terms
from tests.standins.model import prompt_of
from tests.standins.relating import relating
from tests.standins.web import Page

QUESTION = "Is the Kestrel board good for edge inference?"
MEMORY = "The Kestrel board has 8 GB of memory."
TEARDOWN = "The Kestrel board has only 4 GB of memory."
POWER = "The Kestrel board draws 15 watts under load."
RIVAL_POWER = "The Kestrel board draws 25 watts under load."
PRICE = "The Kestrel board costs 249 dollars in most shops."
WARRANTY = "The Kestrel warranty lasts for three years from the day of purchase."
REVIEW = (
    f"{MEMORY} It runs small vision models for edge inference without any help from a server."
    " The makers ship it with a heat sink, and they publish drivers for every recent kernel."
)
PAGES = {
    "review": ("Kestrel board review", REVIEW),
    "mirror": ("Kestrel board review, reposted", f"{REVIEW} Share this story."),
    "datasheet": ("Kestrel datasheet", f"{POWER} Its connector takes an ordinary laptop charger."),
    "lab": ("Measuring the Kestrel", f"{RIVAL_POWER} We measured it at the wall for a whole week."),
    "shop": ("Prices", f"{PRICE} Schools and universities can ask the makers for a discount."),
    "terms": ("Warranty terms", f"{WARRANTY} Damage from water is never covered by it."),
}
ASPECTS = {"Memory": "kestrel memory", "Power": "kestrel watts", "Price": "kestrel dollars"}


class Web:
    def __init__(self, site):
        self.site = site
        self.pages = {}
        self.down = False
        site.route("/search", self._search)
        for name, (title, text) in PAGES.items():
            self.publish(name, title, text)

    def publish(self, name, title, text):
        html = f"<html><head><title>{title}</title></head><body><article><p>{text}</p></article>"
        self.pages[self.site.serve(f"/{name}", html)] = (title, text)

    @property
    def queries(self):
        return [visit.query["q"] for visit in self.site.visits_to("/search")]

    def _search(self, visit):
        wanted = set(terms(visit.query["q"])) - {"kestrel"}
        results = [
            {"url": url, "title": title, "content": text[:40]}
            for url, (title, text) in self.pages.items()
            if wanted.intersection(terms(text))
        ]
        return Page({"results": results}, status=503 if self.down else 200)


def step_of(body):
    """Named after the first field of the reply that it asks for."""
    return next(iter(body["response_format"]["json_schema"]["schema"]["properties"]))


def stating(body, words=""):
    """A statement for each listed sentence that has these words."""
    listed = re.findall(r"^\[(\d+)\] (.*)$", prompt_of(body), re.MULTILINE)
    return [{"sentences": [int(n)], "text": text} for n, text in listed if words in text]


def citing(body, words=""):
    """A part for each listed sentence that has these words."""
    return [{"text": each["text"], "cites": each["sentences"]} for each in stating(body, words)]


def picking(body, *wanted):
    return {"findings": [each["sentences"][0] for words in wanted for each in stating(body, words)]}


class Researcher:
    """The model's `otherwise`. Put a reply, or a function of the request, in `steps` to change one."""

    def __init__(self):
        self.steps = {
            "aspects": {
                "aspects": [
                    {
                        "title": title,
                        "question": f"What about {title.lower()}?",
                        "queries": [query],
                    }
                    for title, query in ASPECTS.items()
                ]
            },
            "findings": self.extract,
            "gaps": {"gaps": []},
            "sections": self.write,
            "supporting": self.judge,
            "counter_queries": {"counter_queries": ["kestrel teardown"]},
            "pairs": relating(("8 GB", "only")),
            "corrected": lambda body: {"corrected": citing(body, "only")[:1]},
        }

    def __call__(self, body):
        reply = self.steps[step_of(body)]
        return reply(body) if callable(reply) else reply

    def extract(self, body):
        if "the asker's own documents" in prompt_of(body):
            return picking(body, "Kestrel")
        return picking(body, "GB", "watts", "dollars", "warranty lasts")

    def write(self, body):
        advice = {"kind": "judgement", "text": "Measure the draw with your own model."}
        proposals = {
            "product plan": "Build the camera on the Kestrel board.",
            "decision memo": "Buy the Kestrel board.",
        }
        proposed = [
            {"kind": "judgement", "text": words}
            for kind, words in proposals.items()
            if f"Write a {kind}" in prompt_of(body)
        ]
        return {
            "sections": [
                {"heading": "The board", "parts": citing(body, "Kestrel")},
                {"heading": "What to do", "parts": [advice]},
            ],
            "conclusion": proposed or citing(body, "GB") or citing(body)[:1],
            "confidence": "Moderate, since few have tested it.",
            "would_change": "A test under a real load.",
        }

    def judge(self, body):
        numbers = [each["sentences"][0] for each in stating(body, "GB")]
        return {"supporting": numbers, "contradicting": [], "verdict": "supported"}
