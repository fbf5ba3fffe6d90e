"""Which edits change a quoted line, and which only its form or its place."""

import pytest

from core.base.text.sentences import Excerpt, Sentence, whole
from core.knowledge.evidence.edits import Version, quoted_lines


def became(quote, before, **sections):
    """The quote stood in the section `a`, which read as `before`."""
    start = before.index(quote)
    line = Sentence(Excerpt(source="", text=before, where="a"), start, start + len(quote))
    now = [whole(Excerpt(source="", text=text, where=where)) for where, text in sections.items()]
    found = Version([each for section in now for each in quoted_lines(section)]).successor(line)
    return found and found.text


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("- Keep logs for 1,000 days.", "3. KEEP  logs for *1000* days"),
        ("It’s a “long-term” plan – for 3–5 years.", 'It\'s a "long term" plan - for 3 - 5 years.'),
        ("Ask Ana. She decides.", "Ask Ana.\nshe decides."),
        ("Refunds take a week.", "Write to us. Refunds take a week. Thank you."),
    ],
)
def test_form_is_no_change(old, new):
    assert became(old, old, a=new) is None


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("Store it at 5 °C.", "Store it at -5 °C."),
        ("The fee is 1.5% a year.", "The fee is 15% a year."),
        ("The fee is $40 a month.", "The fee is €40 a month."),
        ("Use it when n < 10.", "Use it when n > 10."),
        ("Refunds are given.", "No refunds are given."),
        ("Refunds are given.", "Refunds are given, except on sale items."),
        ("Plan: Team; SSO: ✅", "Plan: Team; SSO: ❌"),
        ("git push -f origin", "git push --force origin"),
        ("日志保留180天。", "日志保留270天。"),
    ],
)
def test_a_figure_a_sign_or_a_word_is(old, new):
    assert became(old, old, a=f"Soup is at noon.\n{new}") == new


def test_the_row_below_a_deleted_one_is_not_its_new_wording():
    team, pro = "Plan: Team; Seats: 5", "Plan: Pro; Seats: 5"
    assert became(team, f"{team}\n{pro}", a=pro) == ""


def test_a_twin_in_another_section_hides_no_change_and_a_move_is_none():
    old, new = "Logs are kept for 30 days.", "Logs are kept for 90 days."
    assert became(old, f"Free.\n{old}", a=f"Free.\n{new}", b=old) == new
    assert became(old, f"Free.\n{old}", a="Free.", b=old) is None


def test_a_sentence_that_joins_a_quoted_block_changes_it_unless_it_stood_beside_it():
    old, exception = "Refunds take a week.", "Sale items get none."
    assert became(old, f"Refunds\n{old}", a=f"{old} {exception}") == f"{old} {exception}"
    assert became(old, f"{old}\n{exception}", a=f"{old} {exception}") is None
