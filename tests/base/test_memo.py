from core.base.text.memo import memo, remembered


def counted():
    worked = []

    @remembered
    def shout(text):
        worked.append(text)
        return text.upper()

    return shout, worked


def test_what_is_in_use_is_kept_and_the_rest_is_let_go():
    shout, worked = counted()
    memo.age()
    assert (shout("used"), shout("idle")) == ("USED", "IDLE")

    for _ in range(3):
        memo.age()
        assert shout("used") == "USED"

    assert "IDLE" not in repr((memo.young, memo.old))
    assert (shout("idle"), worked) == ("IDLE", ["used", "idle", "idle"])


def test_long_texts_cannot_fill_the_memory(monkeypatch):
    monkeypatch.setattr("core.base.text.memo._MOST_CHARS", 10_000)
    shout, _ = counted()

    for n in range(100):
        shout(f"{n}" + "x" * 1000)

    assert len(memo.young) + len(memo.old) <= 20
