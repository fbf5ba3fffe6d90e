"""What kind of thing each figure is: a price, a count, a date, a version."""

import re
from functools import lru_cache

from core.evidence.amounts import Amount
from core.evidence.comparison import Figure, figures
from core.evidence.contrast.statements import before
from core.evidence.contrast.vocabulary import FILLER, PRESENT_VERBS, concept
from core.evidence.labels import Label
from core.text.terms import STOP_WORDS

_MOST_FIGURES = 16
# Most sentences have no figure, and this is far quicker than looking for them.
_MAY_HAVE_FIGURES = re.compile(
    r"[0-9\u3000-\u9fff]|day|week|month|year|hour|minute|daily|nightly|annual"
    r"|(?i:\b(?:one|two|three|four|five|six|seven|eight|nine|ten|eleven|twelve|dozen|hundred)\b)"
    r"|ber\b|uary|March|April|May|June|July|August"
    r"|teen|(?:twen|thir|for|fif|six|seven|eigh|nine)ty|illion|thousand"
)
_NO_NUMBER = re.compile(r"^[A-Za-z]-|[0-9](?:st|nd|rd|th|E[0-9]|,[0-9]-|:)")
NAME_BEFORE = re.compile(r"\b([A-Z][\w.]*|[a-z]+[A-Z]\w*)[ -]$")
_NEXT_WORD = re.compile(r" ([a-z]+)\b")
_PLURAL = re.compile(rf" (?!(?:{PRESENT_VERBS})\b)[a-z]{{2,}}[^s\W]s\b")


def figures_in(text: str) -> list[Figure]:
    written = figures(text) if _MAY_HAVE_FIGURES.search(text) else []
    return [each for each in written[:_MOST_FIGURES] if _counts(each, text)]


def _counts(figure: Figure, text: str) -> bool:
    """Not the digits in "1,4-dioxane" or "10E8", nor those of "the 2nd district"."""
    if isinstance(figure, Label):
        return figure.kind != "frequency" or not re.search("[0-9]", text)
    written = text[max(figure.start - 2, 0) : figure.start + len(figure.text) + 1]
    return not figure.faint and bool(figure.unit or not _NO_NUMBER.search(written))


@lru_cache(maxsize=256)
def kind_of(figure: Figure, text: str) -> str:
    if isinstance(figure, Label):
        return {"time": "clock"}.get(figure.kind, figure.kind.split()[0])
    if figure.unit:
        return figure.unit.measure
    if figure.year_like and not figure.per and not _counts_plural(figure, text):
        return "date"
    name = before(NAME_BEFORE, text, figure.start)
    named = name and figure.name and not (name.start() == 0 and _counts_plural(figure, text))
    plain = re.fullmatch(r"[0-9.]+\+?", figure.text)
    asked = not figure.noun and re.search(r"(?i)\bversion\b[^,;0-9]*$", text[: figure.start])
    return "version" if plain and (named or asked) else "count"


def _counts_plural(figure: Figure, text: str) -> bool:
    if isinstance(figure, Amount) and re.fullmatch(r"[0-9]+\.[0-9]+", figure.text):
        return False  # "Webra 4.2 requires" counts nothing.
    return bool(_PLURAL.match(text, figure.start + len(figure.text)))


def noun_after(figure: Figure, text: str) -> str:
    """What it describes, as in "the 2026 edition"."""
    word = _NEXT_WORD.match(text, figure.start + len(figure.text))
    noun = concept(word[1]) if word and word[1] not in STOP_WORDS else ""
    return "" if noun in FILLER else noun


def date_of(figure: Figure) -> tuple[int | str | None, ...]:
    return figure.readings[0] if isinstance(figure, Label) else (int(figure.value), None, None)


def number_of(figure: Figure) -> tuple[int, ...]:
    return tuple(int(digits) for digits in re.findall(r"[0-9]{1,9}", figure.text))
