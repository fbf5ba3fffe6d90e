"""Reading a scanned page with Tesseract."""

import re
import shutil
import subprocess
from itertools import groupby
from typing import Any

from adapters.documents.formats.outline import unwrap
from adapters.documents.formats.pdf.runs import BROKEN, Run, join_words

_DOTS_PER_INCH = 300
_LONGEST_SIDE_PIXELS = 5000
_PAGE_SECONDS = 60
_NO_LANGUAGE = ("osd", "equ")
_MOST_LANGUAGES = 4  # Each one slows the reading, and adds ways to misread a letter.
# For an installation with many languages: the most used ones of each script that Tesseract names.
_BY_SCRIPT = {
    "Latin": "eng deu fra spa",
    "Cyrillic": "rus ukr eng",
    "Greek": "ell eng",
    "Arabic": "ara fas eng",
    "Hebrew": "heb eng",
    "Devanagari": "hin eng",
    "Thai": "tha eng",
    "Han": "chi_sim chi_tra jpn eng",
    "Japanese": "jpn eng",
    "Katakana": "jpn eng",
    "Hiragana": "jpn eng",
    "Korean": "kor eng",
    "Hangul": "kor eng",
}


def installed() -> bool:
    return shutil.which("tesseract") is not None


def recognise(page: Any) -> list[Run]:
    """Empty if Tesseract finds no text, or fails."""
    scale = min(_DOTS_PER_INCH / 72, _LONGEST_SIDE_PIXELS / max(page.get_size()))
    picture = page.render(scale=scale, grayscale=True).to_pil()
    image = b"P5 %d %d 255\n" % picture.size + picture.tobytes()
    table = _read(image, "-l", "+".join(_languages_for(image)), "tsv")
    records = [line.split("\t") for line in table.splitlines()[1:]]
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
    runs = join_words(words)
    for run in runs:  # Tesseract cuts Chinese and Japanese into words, which no query would match.
        run.text = unwrap(run.text.split(" "))
    return runs


def _languages_for(image: bytes) -> list[str]:
    listed = _tesseract("--list-langs").splitlines()[1:]
    languages = sorted(set(listed).difference(_NO_LANGUAGE), key=lambda name: (name == "eng", name))
    if len(languages) <= _MOST_LANGUAGES:
        return languages
    found = re.search(
        r"Script: (\w+)", _read(image, "--psm", "0", "-c", "min_characters_to_try=10")
    )
    usual = _BY_SCRIPT.get(found[1] if found else "", _BY_SCRIPT["Latin"]).split()
    return [name for name in usual if name in languages] or languages[:_MOST_LANGUAGES]


def _read(image: bytes, *options: str) -> str:
    return _tesseract("-", "-", "--dpi", str(_DOTS_PER_INCH), *options, image=image)


def _tesseract(*arguments: str, image: bytes = b"") -> str:
    command = ["tesseract", *arguments]
    try:
        done = subprocess.run(command, input=image, capture_output=True, timeout=_PAGE_SECONDS)
    except (OSError, subprocess.TimeoutExpired):
        return ""
    return done.stdout.decode(errors="replace")
