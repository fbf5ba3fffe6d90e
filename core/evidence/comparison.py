"""Comparing the figures of two texts."""

import re


def unstated_figures(text: str, known: str) -> list[str]:
    stated = set(re.findall(r"\d+(?:[.,]\d+)*", known))
    return [figure for figure in re.findall(r"\d+(?:[.,]\d+)*", text) if figure not in stated]
