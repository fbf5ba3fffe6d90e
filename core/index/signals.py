"""What a search goes by. Benchmarks turn each off to show what it is worth."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True, kw_only=True)
class Signals:
    keywords: bool = True
    vectors: bool = True
    graph: bool = True


ALL_SIGNALS = Signals()
