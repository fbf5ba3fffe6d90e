import pytest

from adapters.exports.exporter import Files
from core.base.errors import Problem


async def test_a_panic_while_drawing_is_a_problem_that_the_answer_can_note(monkeypatch):
    class Panic(BaseException):
        pass

    def panic(*arguments, **options):
        raise Panic

    monkeypatch.setattr("typst.Compiler", panic)
    with pytest.raises(Problem, match="could not be made"):
        await Files().progress([])
