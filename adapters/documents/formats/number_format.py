"""A cell's value as a spreadsheet shows it: 0.256 under "0.0%" is 25.6%."""

import operator
import re
from datetime import date, datetime, time, timedelta
from decimal import ROUND_HALF_UP, Context, Decimal
from fractions import Fraction
from functools import cache

_TOKEN = re.compile(r'"[^"]*"|\[[^\]]*\]|[\\_*].|General|AM/PM|E[+-]0+|y+|m+|d+|h+|s+|.', re.I)
_CONDITION = re.compile(r"\[(<=|>=|<|>|=)(-?[\d.]+)\]")
_COMPARE = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
_DIGITS = ("0", "#", "?")
_ROUNDING = Context(prec=400, rounding=ROUND_HALF_UP)
# These two follow the reader's country. The file does not say which, so the date is written in ISO.
_LOCAL_DATES = {"mm-dd-yy": "yyyy-mm-dd", "m/d/yy h:mm": "yyyy-mm-dd h:mm"}
_DATE_PARTS = {
    "yy": "%y",
    "yyyy": "%Y",
    "mmm": "%b",
    "mmmm": "%B",
    "mm": "%m",
    "m": "%-m",
    "ddd": "%a",
    "dddd": "%A",
    "dd": "%d",
    "d": "%-d",
    "ss": "%S",
    "s": "%-S",
    "am/pm": "%p",
}


def shown(value: object, pattern: str | None) -> str:
    pattern = pattern or "General"
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, int | float):
        return _number(Decimal(f"{value:.15g}" if isinstance(value, float) else value), pattern)
    if isinstance(value, timedelta):
        minutes, seconds = divmod(round(value.total_seconds()), 60)
        return f"{minutes // 60}:{minutes % 60:02}" + (f":{seconds:02}" if "s" in pattern else "")
    if isinstance(value, date | time):
        return _moment(value, _LOCAL_DATES.get(pattern, pattern))
    return re.sub(r"_x00([01][0-9A-F])_", " ", str(value))  # How Excel stores a control code.


@cache
def _sections(pattern: str) -> list[list[str]]:
    sections: list[list[str]] = [[]]
    for token in _TOKEN.findall(pattern):
        if token == ";":
            sections.append([])
        else:
            sections[-1].append(token)
    return sections


def _literal(token: str) -> str:
    if token.startswith("[$"):  # A currency, as in [$€-407].
        return token[2:-1].partition("-")[0]
    if token[0] in "[_*":  # Colours, conditions and padding.
        return ""
    return token.strip('"').removeprefix("\\")


def _moment(value: date | time, pattern: str) -> str:
    tokens = _sections(pattern)[0]
    parts = [token.lower() for token in tokens]
    units = [(place, part[0]) for place, part in enumerate(parts) if part[0] in "ymdhs"]
    if not units:
        return value.isoformat(" ") if isinstance(value, datetime) else value.isoformat()
    hour = "I" if "am/pm" in parts else "H"
    codes = _DATE_PARTS | {"hh": f"%{hour}", "h": f"%-{hour}"}
    written = [codes.get(token.lower(), _literal(token).replace("%", "%%")) for token in tokens]
    order = " " + "".join(unit for _, unit in units) + " "
    for index, (place, unit) in enumerate(units):
        if unit == "m" and (order[index] == "h" or order[index + 2] == "s"):
            written[place] = "%M"
    return value.strftime("".join(written))


def _number(value: Decimal, pattern: str) -> str:
    tokens, sign = _section_for(value, _sections(pattern))
    value = abs(value) * 100 ** tokens.count("%")
    places = [place for place, token in enumerate(tokens) if token in _DIGITS]
    if not places:
        plain = f"{value.normalize():f}"
        texts = [plain if t.lower() in ("general", "@") else _literal(t) for t in tokens]
        return sign + "".join(texts).strip()
    start, end = places[0] - (tokens[: places[0]][-1:] == ["."]), places[-1] + 1
    while tokens[end : end + 1] == [","]:  # Each comma after the digits means "in thousands".
        value /= 1000
        tokens = tokens[:end] + tokens[end + 1 :]
    before, after = ("".join(map(_literal, side)) for side in (tokens[:start], tokens[end:]))
    if exponent := re.match(r"E[+-]0+", after, re.I):
        decimals = "".join(tokens[start:end]).partition(".")[2]
        return f"{sign}{before}{float(value):.{len(decimals)}E}{after[exponent.end() :]}"
    digits = _digits(value, tokens[start:end])
    if re.fullmatch(r"\d,\d{3}", before.strip() + digits + after.strip()):
        digits = digits.replace(",", "")  # Alone, 3,128 is read as a fraction in many countries.
    return f"{sign}{before.lstrip()}{digits}{after}".strip()


def _section_for(value: Decimal, sections: list[list[str]]) -> tuple[list[str], str]:
    """Sections are for positive, negative and zero values, unless they state conditions."""
    sign = "-" if value < 0 else ""
    conditions = [_CONDITION.search("".join(section)) for section in sections]
    if any(conditions):
        for section, test in zip(sections, conditions, strict=True):
            if not test or _COMPARE.get(test[1], operator.eq)(value, Decimal(test[2])):
                return section, sign
    elif value < 0 and len(sections) > 1 and "@" not in sections[1]:
        # Where only a colour marks it as negative, text needs the sign.
        return sections[1], "" if re.search(
            r"[-−(▲△]", "".join(map(_literal, sections[1]))
        ) else "-"
    elif value == 0 and len(sections) > 2:
        return [token for token in sections[2] if token != "?"], ""
    return sections[0], sign


def _digits(value: Decimal, tokens: list[str]) -> str:
    mask = "".join(map(_literal, tokens))
    if re.search(r"\?/[?\d]", mask):
        units, rest = divmod(Fraction(value).limit_denominator(100), 1)
        return " ".join(str(part) for part in (units, rest) if part) or "0"
    whole_mask, _, decimal_mask = mask.partition(".")
    rounded = value.quantize(Decimal(1).scaleb(-len(decimal_mask)), context=_ROUNDING)
    whole, _, decimals = f"{rounded:f}".partition(".")
    whole = whole.zfill(whole_mask.count("0"))
    decimals = decimals.rstrip("0").ljust(decimal_mask.count("0"), "0")
    if "," in whole_mask:
        whole = f"{int(whole):,}"
    elif whole_mask.strip("0#?"):
        whole = _into_mask(whole, whole_mask)
    return f"{whole}.{decimals}" if decimals else whole


def _into_mask(digits: str, mask: str) -> str:
    """For telephone numbers and codes, such as 000-0000."""
    text = ""
    for character in reversed(mask):
        if character in _DIGITS:
            character, digits = digits[-1:], digits[:-1]
        text = character + text
    return digits + text
