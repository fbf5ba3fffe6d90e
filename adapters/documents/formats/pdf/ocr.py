"""Reading a scanned page with Tesseract."""

import shutil
import subprocess
from itertools import groupby
from typing import Any

from adapters.documents.formats.pdf.runs import BROKEN, Run, join_words

_DOTS_PER_INCH = 300
_LONGEST_SIDE_PIXELS = 5000
_PAGE_SECONDS = 60


def installed() -> bool:
    return shutil.which("tesseract") is not None


def recognise(page: Any, languages: str) -> list[Run]:
    """Empty if Tesseract finds no text, or fails."""
    scale = min(_DOTS_PER_INCH / 72, _LONGEST_SIDE_PIXELS / max(page.get_size()))
    picture = page.render(scale=scale, grayscale=True).to_pil()
    image = b"P5 %d %d 255\n" % picture.size + picture.tobytes()
    command = ["tesseract", "-", "-", "-l", languages, "--dpi", str(_DOTS_PER_INCH), "tsv"]
    try:
        done = subprocess.run(command, input=image, capture_output=True, timeout=_PAGE_SECONDS)
    except (OSError, subprocess.TimeoutExpired):
        return []
    records = [line.split("\t") for line in done.stdout.decode().splitlines()[1:]]
    records = [record for record in records if len(record) == 12 and record[11].strip(" |")]
    if not records:
        return []
    # Heights of words vary with their letters, so the page's usual one stands for all.
    size = sorted(int(record[9]) for record in records)[len(records) * 3 // 4] * 1.1 / scale
    words = []
    for _, group in groupby(records, key=lambda record: record[2:5]):
        line = list(group)
        bottom = sorted(int(word[7]) + int(word[9]) for word in line)[len(line) // 3] / scale
        for word in line:
            left, right = int(word[6]) / scale, (int(word[6]) + int(word[8])) / scale
            words.append(Run(word[11].strip(" |"), left, right, bottom - size, bottom, size))
        if words[-1].text.endswith("-") and words[-1].text[:-1].isalpha():
            words[-1].text = words[-1].text[:-1] + BROKEN
    return join_words(words)
