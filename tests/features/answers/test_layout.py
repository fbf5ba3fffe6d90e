"""The line that names an answer's source."""

import pytest

from core.base.text.sentences import Excerpt, Sentence
from core.features.answers.records import reference_to


@pytest.mark.parametrize(
    ("places", "line"),
    [
        ({1: "Hotels:", 3: "Meals:", 4: "Meals:"}, "[1][3][4] guide.md, Hotels; Meals"),
        ({n: f"Chapter {n}" for n in (1, *range(3, 28))}, "[1][3]–[27] guide.md, 26 places"),
    ],
)
def test_a_source_takes_one_short_line_however_often_it_is_cited(places, line):
    cited = {
        n: Sentence(Excerpt(source="guide.md", text="So it is.", where=where), 0, 9)
        for n, where in places.items()
    }

    assert "".join(span.text for span in reference_to(cited)) == line
