"""Two texts with a ¦ between them: a source, and what is said about it."""

import re

from core.base.text.plain import one_line
from core.base.text.sentences import Excerpt
from core.knowledge.evidence.comparison import mismatches
from core.knowledge.evidence.relate import relate_plainly
from core.knowledge.evidence.sources import Evidence
from core.knowledge.evidence.writing import Draft, Part, Verdict, settled

PAIRS = (
    "We keep logs for 180 days.¦We keep logs for 270 days.",
    "The board has 8 GB.¦The board has 8 GB. It serves 900 requests a second [1].",
    "It is fast.¦It is fast [[1]2] and [ 3 ].",
    "See https://example.org/Study?id=7 for the study.¦See the study at example.org/Study?id=7.",
    "Release 2.3.1 came on 3 March 2024 at 9:30 pm.¦Release 2.3.2 came on 2024-03-03.",
    "Plans cost $3–5 million a year, up to 40k users.¦Plans cost about twenty-five euros monthly.",
    'Ann calls GPT-4 a "pocket server".¦Ann no longer calls GPT-4 a “pocket server”.',
    "| Plan | Limit (days) |\n|---|---|\n| Pro | 1.500,5 |¦The Pro plan now has a limit of 30 days.",
    "保留期为三十天。Python 3.10 is supported.¦Python 3.1 is not supported, and was 12.5% slower.",
)
# Spelled so that no change of unit or language gets to them from another figure.
_MADE_UP = ("73519", "٧٣٥١٩", "https://made-up.example/x", "made-up.example")


def _sides(pair):
    ours, _, theirs = pair.partition("¦")
    return Evidence.of(Excerpt(source="ours", text=ours)), theirs


def _proved(text, evidence, kind="text"):
    """What code lets through when the judge passes everything."""
    draft = Draft([Part(kind=kind, text=text, cites=[1, 2, 3, 4])], evidence)
    settled([draft], [], "")  # The word rules must not crash either.
    return settled([draft], [Verdict(part=1, holds=True)], "")[0].each[0]


def read_draft(pair):
    evidence, draft = _sides(pair)
    mismatches(draft[:300], evidence.within(600).listing())
    return _proved(draft, evidence)


def check_draft(pair):
    evidence, draft = _sides(pair)
    spans = "".join(sentence.text for sentence in evidence.sentences)
    assert "".join(spans.split()) == "".join(pair.partition("¦")[0].split()), "Text was lost."
    checked = read_draft(pair)
    assert set(checked.cited) <= set(evidence.sentences)
    assert not re.search(r"\[\d+\]", checked.text), "A reference mark of the model's own is left."
    cited = " ".join(one_line(sentence.text) for sentence in evidence.sentences)
    for address in re.findall(r"https?://([^\s<>\"“”]*[a-zA-Z0-9])", checked.text):
        host, _, path = address.partition("/")
        assert host.lower().removeprefix("www.") in cited.lower(), "A host was made up."
        assert path in cited, "A path was made up."
    at = len(pair) * 7 % (len(draft) + 1)
    made_up, gap = _MADE_UP[len(pair) % len(_MADE_UP)], " " * (len(draft) % 2)
    planted = f"{draft[:at]}{gap}{made_up}{gap}{draft[at:]}"
    passed = _proved(planted, evidence, "judgement").text
    assert made_up in pair or made_up not in passed, f"{planted!r} passed."


def read_pair(pair):
    ours, theirs = _sides(pair)
    told = Evidence.of(Excerpt(source="theirs", text=theirs, title=theirs[:30])).sentences
    return ours.sentences, told, relate_plainly(ours.sentences, told)


def check_pair(pair):
    ours, theirs, found = read_pair(pair)
    assert len({(each.ours, each.theirs) for each in found}) == len(found)
    for each in found:
        assert each.ours in ours and each.theirs in theirs
