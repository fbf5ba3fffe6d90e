import re

import pytest

from tests.docs.day import new_day, steps

_CHANGING = re.compile(r"\d{4}-\d\d-\d\d|\d+ [A-Z][a-z]{2} \d{4}|\d\d:\d\d UTC")


def reads_as(said, shown):
    said, shown = (" ".join(_CHANGING.sub("#", text).split()) for text in (said, shown))
    return bool(re.fullmatch(".*".join(re.escape(part.strip()) for part in shown.split("…")), said))


async def test_the_day_goes_as_its_page_tells_it(database_url):
    async with new_day(database_url) as day:
        for step in steps():
            if "presses [Approve]" in step.act:
                assert not day.mail.received
            said = await day.play(step.act)
            assert reads_as(said, step.shown), f"After “{step.act}” the bot said:\n{said}"

        (mail,) = day.mail.received
        assert mail.recipients == ["ops@example.org"] and "for 7 days" in mail.body
        assert day.world.queries and not any("35" in query for query in day.world.queries)


@pytest.mark.parametrize("said", ["It says 15 days. [Save]", "It says 14 days. [Save] [Ignore]"])
def test_another_figure_or_a_button_more_is_a_difference(said):
    assert not reads_as(said, "It says 14 … [Save]")
