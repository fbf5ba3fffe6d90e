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
KEYWORDS = {
    "Memory": "GB",
    "Power": "watts",
    "Price": "dollars",
    "arranty": "warranty lasts",
    "good": "GB",
}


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
    fields = list(body["response_format"]["json_schema"]["schema"]["properties"])
    return "documents" if fields == ["findings"] else fields[0]


def stating(body, words=""):
    """A statement for each listed sentence that has these words."""
    listed = re.findall(r"^\[(\d+)\] (.*)$", prompt_of(body), re.MULTILINE)
    return [{"sentences": [int(n)], "text": text} for n, text in listed if words in text]


class Researcher:
    """The model's `otherwise`. Put a reply, or a function of the request, in `steps` to change one."""

    def __init__(self):
        self.steps = {
            "aspects": {
                "aspects": [
                    {
                        "title": title,
                        "questions": [f"What about {title.lower()}?"],
                        "queries": [query],
                    }
                    for title, query in ASPECTS.items()
                ]
            },
            "findings": self.extract,
            "documents": lambda body: {"findings": stating(body, "Kestrel")},
            "sites": {"sites": [{"site": 1, "kind": "news"}]},
            "gaps": {"gaps": []},
            "statements": lambda body: {"statements": stating(body)},
            "answer": lambda body: {
                "answer": stating(body, "GB"),
                "risks": stating(body, "25 watts"),
                "actions": ["Measure the draw with your own model."],
            },
            "supporting": self.judge,
            "counter_queries": {"counter_queries": ["kestrel teardown"]},
            "pairs": relating(("8 GB", "only")),
            "corrected": lambda body: {"corrected": stating(body, "only")[:1]},
            "proposal": lambda body: {
                "proposal": "Build the camera on the Kestrel board.",
                "need": stating(body, "GB"),
                "milestones": ["Order a few boards.", "Sell 40,000 cameras."],
            },
            "recommendation": lambda body: {
                "recommendation": "Buy the Kestrel board.",
                "options": [
                    {"name": "Buy", "pros": stating(body, "GB"), "cons": stating(body, "watts")}
                ],
            },
        }

    def __call__(self, body):
        reply = self.steps[step_of(body)]
        return reply(body) if callable(reply) else reply

    def extract(self, body):
        aspect = body["messages"][1]["content"].rpartition("Aspect: ")[2]
        words = next((word for key, word in KEYWORDS.items() if key in aspect), "nothing")
        return {"findings": [{**each, "confidence": "high"} for each in stating(body, words)]}

    def judge(self, body):
        numbers = [each["sentences"][0] for each in stating(body, "GB")]
        return {"supporting": numbers, "contradicting": [], "verdict": "supported"}
