"""Numbers as people write them, in digits and in words."""

import re

from core.evidence.units import any_of

_ONES = """zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen
    fifteen sixteen seventeen eighteen nineteen""".split()  # noqa: SIM905
_TENS = ["twenty", "thirty", "forty", "fifty", "sixty", "seventy", "eighty", "ninety"]
_SMALL = {word: n for n, word in enumerate(_ONES)} | {w: 10 * n for n, w in enumerate(_TENS, 2)}
_LARGE = {"thousand": 1e3, "million": 1e6, "billion": 1e9, "trillion": 1e12}
_SCALE_WORDS = _LARGE | {
    "dozen": 12,
    "hundred": 100,
    "lakh": 1e5,
    "crore": 1e7,
    "mn": 1e6,
    "mio": 1e6,
    "millions": 1e6,
    "millionen": 1e6,
    "millones": 1e6,
    "bn": 1e9,
    "mrd": 1e9,
    "milliarden": 1e9,
    "milliards": 1e9,
}
_SCALE_LETTERS = {"k": 1e3, "m": 1e6, "b": 1e9, "t": 1e12}
_HAN_DIGITS = {sign: n for n, sign in enumerate("零一二三四五六七八九")} | {"两": 2, "〇": 0}
_HAN_STEPS = {"十": 10, "百": 100, "千": 1000}
_HAN_LARGE = {"万": 1e4, "亿": 1e8, "億": 1e8}
_SCALES = _SCALE_WORDS | _SCALE_LETTERS | _HAN_LARGE

_BELOW_100 = rf"(?:(?:{any_of(_TENS)})(?:[- ](?:{any_of(_ONES[1:10])})\b)?|{any_of(_ONES)})\b"
_BELOW_1000 = rf"(?:(?:{_BELOW_100}|a) hundred\b(?: (?:and )?{_BELOW_100})?|{_BELOW_100})"
_GROUP = rf"(?:{_BELOW_1000}|a) (?:{any_of(_LARGE)})\b"
IN_WORDS = (
    rf"(?i:\b(?:{_GROUP}(?: {_GROUP})*(?: (?:and )?{_BELOW_1000})?|{_BELOW_1000}|a(?= dozen)))"
    rf"|[{''.join(_HAN_DIGITS)}十][{''.join(_HAN_DIGITS | _HAN_STEPS)}万亿億]{{0,15}}"
)
IN_DIGITS = (
    r"(?:[0-9]{1,3}(?:[ '’_][0-9]{3})+(?![0-9])(?:[.,][0-9]+)?"
    r"|[0-9]{1,3}(?:,[0-9]{2,3})*,[0-9]{3}(?![0-9])(?:\.[0-9]+)?"
    r"|[0-9]{1,3}(?:\.[0-9]{3})+(?![0-9])(?:,[0-9]+)?"
    r"|[0-9]+(?:[.,·][0-9]+)?(?:[eE][-+]?[0-9]{1,2}(?![0-9A-Za-z]))?"
    r"|\.[0-9]+)"
)
SCALE = rf"(?:[ -]?(?i:{any_of(_SCALE_WORDS)})\b|[kKMBT](?![A-Za-z0-9])|[万亿億])"

_CONTINENTAL = re.compile(
    r"\b(?:und|der|das|für|ist|sind|wird|werden|beträgt|von|mit|les|des|est|sont|pour|une|los|las"
    r"|para|por|het|een|van|della|sono|não)\b|[0-9] ?€"
)
_ENGLISH = re.compile(r"\b(?:the|and|of|is|are|was|for|with|to)\b", re.IGNORECASE)


def writes_decimal_commas(text: str) -> bool:
    """Whether "1.500" in this text is fifteen hundred. Only its language can tell."""
    return len(_CONTINENTAL.findall(text)) > len(_ENGLISH.findall(text))


def scale_of(word: str | None) -> float:
    return _SCALES[word.strip(" -").casefold()] if word else 1


def value_of(written: str, *, decimal_comma: bool) -> float:
    if written.startswith("half"):
        return 0.5
    if written[0] in "0123456789.":
        return _from_digits(written, decimal_comma)
    return _from_words(written) if written[0] < "\u3000" else _from_han(written)


def _from_digits(written: str, decimal_comma: bool) -> float:
    digits = re.sub("[ '’_]", "", written).replace("·", ".")
    marks = re.findall("[.,]", digits)
    if not marks:
        return float(digits)
    whole, last, fraction = digits.rpartition(marks[-1])
    could_group = len(fraction) == 3 and 0 < len(whole) <= 3 and whole != "0"
    if marks.count(last) > 1 or (could_group and last == ("." if decimal_comma else ",")):
        return float(re.sub("[.,]", "", digits))
    return float(f"{re.sub('[.,]', '', whole)}.{fraction}")


def _from_words(written: str) -> float:
    total = group = 0.0
    for word in re.split("[ -]", written.casefold()):
        if word in _LARGE:
            total, group = total + group * _LARGE[word], 0
        elif word == "hundred":
            group *= 100
        elif word != "and":
            group += _SMALL.get(word, 1)
    return total + group


def _from_han(written: str) -> float:
    total = group = digit = 0.0
    for sign in written:
        if sign in _HAN_LARGE:
            total, group, digit = total + (group + digit) * _HAN_LARGE[sign], 0, 0
        elif sign in _HAN_STEPS:
            group, digit = group + (digit or 1) * _HAN_STEPS[sign], 0
        else:
            digit = digit * 10 + _HAN_DIGITS[sign]
    return total + group + digit
