"""Numbers, units and currencies as people write them, and what converts them."""

import re
from collections.abc import Iterable
from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Unit:
    measure: str  # Only units of the same measure can be compared.
    # The size in the measure's base unit, under each of two customs: a month of 30 days or a
    # twelfth of a year, a kilobyte of 1,000 bytes or 1,024.
    sizes: tuple[float, float] = (1, 1)
    imperial: bool = False
    zero: float = 0


def _unit(measure: str, size: float = 1, other: float = 0, *, imperial: bool = False) -> Unit:
    return Unit(measure, (size, other or size), imperial)


_DAY = 86_400
PERCENT = _unit("percent")
TIMES = _unit("times")

# Symbols are told apart by case ("Mb" and "MB"). Names are not, and take a plural "s".
_SYMBOLS_AND_NAMES: list[tuple[str, str, Unit]] = [
    ("%", "percent|per cent|pct|prozent|pour cent|por ciento", PERCENT),
    ("pp", "percentage point", _unit("points")),
    ("bp", "basis point", _unit("points", 0.01)),
    ("x ×", "time|fold", TIMES),
    ("ns", "nanosecond", _unit("time", 1e-9)),
    ("μs", "microsecond", _unit("time", 1e-6)),
    ("ms", "millisecond", _unit("time", 1e-3)),
    ("s 秒", "second|sec|sekunde|sekunden|seconde|segundo", _unit("time")),
    ("分钟 分間", "minute|min|minuten|minuto", _unit("time", 60)),
    ("h 小时 時間", "hour|hr|stunde|stunden|heure|hora", _unit("time", 3600)),
    ("d 天 日 日間", "day|tage|tagen|jour|día", _unit("time", _DAY)),
    ("周 週間", "week|wk|woche|wochen|semaine|semana", _unit("time", 7 * _DAY)),
    (
        "个月 か月 ヶ月",
        "month|monat|monate|monaten|mois|meses",
        _unit("time", 30 * _DAY, 365 / 12 * _DAY),
    ),
    ("年 年間", "year|yr|jahr|jahre|jahren|ans|año", _unit("time", 365 * _DAY)),
    ("", "fortnight", _unit("time", 14 * _DAY)),
    ("", "decade", _unit("time", 3650 * _DAY)),
    ("", "byte", _unit("data")),
    ("kB KB kb", "kilobyte", _unit("data", 1e3, 2**10)),
    ("MB mb Mo", "megabyte", _unit("data", 1e6, 2**20)),
    ("GB gb Go", "gigabyte", _unit("data", 1e9, 2**30)),
    ("TB tb", "terabyte", _unit("data", 1e12, 2**40)),
    ("PB", "petabyte", _unit("data", 1e15, 2**50)),
    ("KiB", "", _unit("data", 2**10)),
    ("MiB", "", _unit("data", 2**20)),
    ("GiB", "", _unit("data", 2**30)),
    ("TiB", "", _unit("data", 2**40)),
    ("Kb", "kbit|kbps|kilobit", _unit("bits", 1e3)),
    ("Mb", "mbit|mbps|megabit", _unit("bits", 1e6)),
    ("Gb", "gbit|gbps|gigabit", _unit("bits", 1e9)),
    ("nm", "nanometre|nanometer", _unit("length", 1e-9)),
    ("μm", "micrometre|micrometer|micron", _unit("length", 1e-6)),
    ("mm", "millimetre|millimeter", _unit("length", 1e-3)),
    ("cm", "centimetre|centimeter", _unit("length", 1e-2)),
    ("m", "metre|meter", _unit("length")),
    ("km 公里", "kilometre|kilometer", _unit("length", 1e3)),
    ("", "inch|inches", _unit("length", 0.0254, imperial=True)),
    ("ft", "foot|feet", _unit("length", 0.3048, imperial=True)),
    ("yd", "yard", _unit("length", 0.9144, imperial=True)),
    ("mi", "mile", _unit("length", 1609.344, imperial=True)),
    ("km/h", "kph", _unit("speed")),
    ("", "mph", _unit("speed", 1.609344, imperial=True)),
    ("μg", "microgram|mcg", _unit("mass", 1e-6)),
    ("mg", "milligram", _unit("mass", 1e-3)),
    ("g", "gram", _unit("mass")),
    ("kg", "kilogram|kilo", _unit("mass", 1e3)),
    ("", "tonne", _unit("mass", 1e6)),
    ("oz", "ounce", _unit("mass", 28.349523125, imperial=True)),
    ("", "lb", _unit("mass", 453.59237, imperial=True)),
    ("ml mL", "millilitre|milliliter", _unit("volume", 1e-3)),
    ("l L", "litre|liter", _unit("volume")),
    ("W", "watt", _unit("power")),
    ("kW", "kilowatt", _unit("power", 1e3)),
    ("MW", "megawatt", _unit("power", 1e6)),
    ("GW", "gigawatt", _unit("power", 1e9)),
    ("", "wh", _unit("energy")),
    ("", "kwh", _unit("energy", 1e3)),
    ("MWh", "", _unit("energy", 1e6)),
    ("", "hz|hertz", _unit("frequency")),
    ("", "khz", _unit("frequency", 1e3)),
    ("", "mhz", _unit("frequency", 1e6)),
    ("", "ghz", _unit("frequency", 1e9)),
    ("°C", "degrees celsius|celsius", _unit("temperature")),
    ("°F", "degrees fahrenheit|fahrenheit", Unit("temperature", (5 / 9, 5 / 9), True, 32)),
]
# A currency is never converted into another.
_CURRENCIES: list[tuple[str, str, Unit]] = [
    ("$ US$ USD 美元", "dollar|us dollar|usd", _unit("money USD")),
    ("€ EUR", "euro|eur", _unit("money EUR")),
    ("£ GBP", "pound|gbp", _unit("money GBP")),
    ("¥ JPY 円", "yen", _unit("money JPY")),
    ("CNY RMB 元", "yuan", _unit("money CNY")),
    ("₹ INR", "rupee", _unit("money INR")),
    ("CHF", "franc", _unit("money CHF")),
    ("C$ CA$ CAD", "canadian dollar", _unit("money CAD")),
    ("A$ AU$ AUD", "australian dollar", _unit("money AUD")),
]
_ALL = _SYMBOLS_AND_NAMES + _CURRENCIES
_BY_SYMBOL = {symbol: unit for symbols, _, unit in _ALL for symbol in symbols.split()}
_BY_NAME = {name: unit for _, names, unit in _ALL for name in names.split("|") if name}


def any_of(words: Iterable[str]) -> str:
    """A pattern that tries the longest word first."""
    return "|".join(re.escape(word) for word in sorted(words, key=len, reverse=True))


UNIT = rf"(?:(?i:(?:{any_of(_BY_NAME)})s?)|{any_of(_BY_SYMBOL)})"
CURRENCY = any_of([symbol for symbols, _, _ in _CURRENCIES for symbol in symbols.split()])


def unit_named(name: str) -> Unit | None:
    lower = name.lower()
    return _BY_SYMBOL.get(name) or _BY_NAME.get(lower) or _BY_NAME.get(lower.removesuffix("s"))


def units_of(measure: str) -> list[Unit]:
    return [unit for _, _, unit in _ALL if unit.measure == measure]


# Numbers as people write them, in digits and in words.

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
