from datetime import date

import pytest

from core.base.text.sentences import Excerpt
from core.knowledge.evidence.sources import Citation, Evidence, References
from core.knowledge.evidence.writing import Draft, Part, Verdict, settled

BOARD = Excerpt(
    source="board.pdf",
    where="p. 12",
    text=(
        "The board has 8 GB. Ann Lee designed it in Germany. She calls it a “pocket server”. "
        "Order it at https://shop.example.org/board/v2 from 2024-03-03."
    ),
)
LOGS = Excerpt(source="logs.md", text="We keep logs\nfor 180 days.")
EVIDENCE = Evidence.of(BOARD, LOGS)


def by_words(text, number, evidence=EVIDENCE, kind="text", **told):
    """What is left of the text when no model judges."""
    draft = Draft([Part(kind=kind, text=text, cites=[number])], evidence, **told)
    return settled([draft], [], "")[0].each[0].text


def by_proof(text, number, sums=(), evidence=EVIDENCE, **told):
    """What is left of it when the judge passes everything."""
    draft = Draft([Part(text=text, cites=[number], sums=list(sums))], evidence, **told)
    return settled([draft], [Verdict(part=1, holds=True)], "")[0].each[0].text


def test_the_listing_numbers_sentences_across_sources_one_a_line():
    lines = EVIDENCE.listing().splitlines()

    assert lines[:2] == ["Source: board.pdf, p. 12", "[1] The board has 8 GB."]
    assert lines[-2:] == ["Source: logs.md", "[5] We keep logs for 180 days."]


def test_citations_are_numbered_by_first_use_and_copied_from_the_source():
    references = References()

    assert references.cite(EVIDENCE.pick([5, 0, -1, 7319])) == "[1]"
    assert references.cite(EVIDENCE.pick([1, 5, 5])) == "[1][2]"
    assert references.citations == (
        Citation(1, "logs.md", "", "We keep logs\nfor 180 days."),
        Citation(2, "board.pdf", "p. 12", "The board has 8 GB."),
    )


@pytest.mark.parametrize(
    ("text", "number"),
    [
        ("The board comes with eight gigabytes.", 1),
        ("Logs are kept for six months.", 5),
        ('Ann Lee calls the board a "pocket server".', 3),
        ("The design is by a German, Ann Lee.", 2),
        ("Order it at shop.example.org from March 3, 2024.", 4),
        ("Order it at https://shop.example.org/board/v2.", 4),
        ("According to board.pdf, the board has 8 GB.", 1),
    ],
)
def test_a_faithful_rewording_passes(text, number):
    assert by_words(text, number) == by_proof(text, number) == text


@pytest.mark.parametrize(
    ("text", "number", "fault"),
    [
        ("It serves 900 requests a second.", 1, "figure"),
        ("The board has 16 GB.", 1, "figure"),
        ("The board has 12 cores.", 1, "figure"),
        ("The board keeps logs for 180 days.", 1, "figure"),
        ("Order it at https://invented.example/board.", 4, "address"),
        ("Order it at https://shop.example.org/board/v3.", 4, "address"),
        ("Order it at https://shop.example.org/board.", 4, "address"),
        ("Order it at example.org.", 4, "address"),
        ("Order it from sales@shop.example.org.", 4, "address"),
        ("She calls it a “pocket rocket”.", 3, "quote"),
        ("She calls it a 'pocket rocket'.", 3, "quote"),
        ("It was designed in Germany by Bob Smith.", 2, "name"),
        ("Customers love the friendly support.", 1, "off_topic"),
        ("The design is fine.", 7319, "uncited"),
    ],
)
def test_what_the_cited_sentence_does_not_say_is_cut(text, number, fault):
    assert not by_words(text, number)
    assert bool(by_proof(text, number)) == (fault in ("name", "off_topic"))


def test_the_word_rules_take_a_questions_names_but_not_its_figures():
    question = "Does Acme keep logs for 270 days?"

    assert by_words("Yes. Acme keeps logs for 180 days.", 5, question=question)
    assert not by_words("Yes, Acme keeps logs for 270 days.", 5, question=question)


def test_a_judgement_uses_its_own_words_and_the_context_but_invents_no_figure():
    def passes(text):
        return bool(by_words(text, 1, kind="judgement", context="Kiosks under $200"))

    assert passes("Try one in the lab.")
    assert passes("With 8 GB it could suit your kiosks under $200.")
    assert not passes("It could cut your costs by 73.19%.")


PLAN = Evidence.of(
    Excerpt(
        source="plan.md",
        text="Since 3 March 2024 a seat costs $1,500 a month and support $250. Cancel within 30"
        " days with `plan cancel --now` or `plans[0].cancel()`.",
        dated="2025-06-09",
    )
)


@pytest.mark.parametrize(
    ("text", "sums", "kept"),
    [
        ("Ein Platz kostet 1.500 $.", [], True),
        ("Od 3 marca 2024 masz na to 30 dni.", [], True),
        ("30日以内に解約できます。", [], True),
        ("Two things cost money, and one of them twice as often.", [], True),
        ("Cancel within 30 hours.", [], False),
        ("A seat costs €1,500.", [], False),
        ("It began on 3 April 2024.", [], False),
        ("Run `plan cancel --now`.", [], True),
        ("Call `plans[0].cancel()`.", [], True),
        ("Call `plans[1].cancel()`.", [], False),
        ("The plan was written on 9 June 2025.", [], True),
        ("Run `plan cancel -now`.", [], False),
        ("That is $21,000 a year.", ["($1,500 + 250) × 12"], True),
        ("Support is 14.3% of it.", ["1500 + 250", "250 / 1750 * 100"], True),
        ("Support is 15% of it.", ["1500 + 250", "250 / 1750 * 100"], False),
        ("That is $1,750.", [], False),
        ("That is $1,800.", ["1500 + 250 = 1800"], False),
        ("That is $1,800.", ["1500 + 300"], False),
        ("That is $1,200.", ["12 * 100"], False),
        ("That is $1,800.", ["1800", "1500 ** 250", "250 / 0", "print(1800)", "(" * 500], False),
        ("Cancel by 2 March 2027.", ["2027-01-31 + 30 days"], True),
        ("Kündigen Sie bis zum 28. Februar 2027.", ["2027-01-31 + 1 month"], True),
        ("Cancel by 12 March.", ["2027-01-31 + 30 weekdays"], True),
        ("Cancel by 3 March 2027.", ["2027-01-31 + 30 days"], False),
        ("Cancel by 3 March 2027.", ["2027-02-01 + 30 days"], False),
        ("It has run for 1,064 days.", ["2027-01-31 - 2024-03-03"], True),
    ],
)
def test_code_proves_figures_and_commands_in_any_language(text, sums, kept):
    assert bool(by_proof(text, 1, sums, PLAN, today=date(2027, 1, 31))) == kept


@pytest.mark.parametrize(
    ("stated", "written", "expression", "kept"),
    [
        ("350 °F", "177 °C", "(350 - 32) * 5 / 9", True),
        ("350 °F", "175 °C", "(350 - 32) * 5 / 9", True),  # Within 1%, it needs no expression.
        ("350 degrees F", "177 °C", "(350 - 32) * 5 / 9", True),
        ("350°", "176.7 °C", "(350 - 32) / 1.8", True),
        ("40 °F", "4 °C", "(40 - 32) * 5 / 9", True),
        ("-18 °C", "0 °F", "-18 * 9 / 5 + 32", True),
        ("3 miles", "5 km", "3 * 1.609", True),
        ("100 euros", "8.3 euros", "100 / 12", True),
        ("350 degrees F", "176 °C", "(350 - 32) * 5 / 9", False),
        ("350 °F", "180 °C", "(350 - 32) * 5 / 9", False),
        ("350 °F", "194 °C", "350 * 5 / 9", False),
        ("350 °F", "204 °C", "(400 - 32) * 5 / 9", False),
        ("3 miles", "6 km", "3 * 1.9", False),
        ("350 euros", "177 euros", "(350 - 32) * 5 / 9", False),
        ("100 euros", "8.0 euros", "100 / 12", False),
    ],
)
def test_a_result_may_be_rounded_and_a_unit_converted(stated, written, expression, kept):
    evidence = Evidence.of(Excerpt(source="a.md", text=f"The usual limit is {stated}."))
    part = Part(text=f"The usual limit is {written}.", cites=[1], sums=[expression])

    for verdicts in ([Verdict(part=1, holds=True)], []):
        assert bool(settled([Draft([part], evidence)], verdicts, "")[0].each[0].text) == kept


@pytest.mark.parametrize(
    ("text", "quote", "cut"),
    [
        ("We don't keep logs for 180 days.", "We keep logs for 180 days.", True),
        ("Guests may bring dogs.", "Guests may not bring dogs.", True),
        ("Guests may never bring dogs.", "Guests may not bring dogs.", False),
        ("No: guests may bring dogs.", "Guests may bring dogs.", False),
        ("Logs stay no more than 30 days.", "Logs stay at most 30 days.", False),
    ],
)
def test_a_sentence_that_adds_or_drops_a_not_is_cut(text, quote, cut):
    assert bool(by_words(text, 1, Evidence.of(Excerpt(source="rules.md", text=quote)))) != cut


@pytest.mark.parametrize(
    ("ending", "fault"),
    [
        ("https://shop.example.org/board/V2", "address"),
        ("_https://intranet/board_", "address"),
        ("_made-up.example_", "address"),
        ("@made-up.example", "address"),
        ("the shop...made-up.example", "address"),
        ("made-up\u200b.example", "address"),
        ("请见made-up.example网站", "address"),
        ("٩٠٠", "figure"),
        ("the shop [[4]9]", "figure"),
    ],
)
def test_no_spelling_gets_an_address_or_a_figure_past_the_check(ending, fault):
    assert not by_proof(f"Order it at {ending}", 4), fault


def test_whatever_reads_as_a_marker_is_taken_out_and_digits_of_any_script_agree():
    draft = "The board has ٨ GB [ 900 ][9000000][\x009]."
    assert by_proof(draft, 1) == "The board has ٨ GB."


@pytest.mark.parametrize(
    ("name", "kept"),
    [
        ("pool.max_size", True),
        ("app.pool.max_size.", True),
        ("`pool.max_size`", False),
        ("pool.max_size.example", False),
        ("pool.max_size@made-up.example", False),
        ("made.example/pool.max_size", False),
        ("made.example或pool.max_size", False),
        ("made-up.example_now", False),
    ],
)
def test_a_settings_name_is_no_address_and_hides_none(name, kept):
    assert bool(by_proof(f"Raise {name}", 1)) == kept


@pytest.mark.parametrize(
    ("text", "kept"),
    [
        ("Type 2 diabetes | 0.68", True),
        ("It fell to 0.68 despite 5xx replies.", True),
        ("Type 1 diabetes | 0.68", False),
        ("Type 2 diabetes fell in 2 clinics.", False),
        ("It fell for 4 years.", False),
        ("Stage 3 cancer | 0.68", False),
    ],
)
def test_a_digit_in_a_name_may_stand_anywhere_in_the_cited_source(text, kept):
    evidence = Evidence.of(
        Excerpt(source="trial", text="The ratio for T2DM was 0.68."),
        Excerpt(source="trial", text="We saw type 2 diabetes (T2DM) for 4 years, and 5xx errors."),
        Excerpt(source="other", text="Stage 3 cancer is rare."),
    )

    assert bool(by_proof(text, 1, evidence=evidence)) == kept
