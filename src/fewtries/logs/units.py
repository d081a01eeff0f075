"""The unit in a column's name: in brackets, as in theta (deg), or at the end, as in theta_deg."""

import re
import unicodedata
from functools import lru_cache
from math import pi


def _spelled(sizes: dict[str, float]) -> dict[str, float]:
    return {word: size for words, size in sizes.items() for word in words.split()}


SECONDS = _spelled(
    {
        "s sec secs second seconds": 1.0,
        "ms msec msecs millis millisec millisecond milliseconds": 1e-3,
        "us μs usec usecs μsec micros microsec microsecond microseconds": 1e-6,
        "ns nsec nsecs nanos nanosec nanosecond nanoseconds": 1e-9,
        "min mins minute minutes": 60.0,
        "h hr hrs hour hours": 3600.0,
        "day days": 86400.0,
    }
)
RADIANS = _spelled(
    {
        "rad rads radian radians": 1.0,
        "mrad": 1e-3,
        "° deg degs degree degrees degrés grados gradi град 度": pi / 180,
        "mdeg": pi / 180_000,
        "cdeg": pi / 18_000,
        "rev revs revolution revolutions turns rotations": 2 * pi,
    }
)
SHORT = {"rpm": "rev/min", "1/min": "rev/min", "u/min": "rev/min", "r/min": "rev/min"}
SHORT |= {"rps": "rev/s", "dps": "deg/s", "degps": "deg/s", "radps": "rad/s", "1/s": "rad/s"}
SHORT |= {"mps": "m/s"}

NAMED = "|".join(["mm|cm|km|m?nm|ncm|ticks?|counts?|percent|pct|%|degc|°[cf]", *RADIANS])
"""Units that no one would mistake for a part of a name. The m of theta_m may mean measured."""
METRIC = (
    "m|g|n|nm|ns|a|v|w|j|k|l|t|hz|pa|bar|wh|ah|ohm|ω|mol|met(er|re)|gram|newton|volt|amp|ampere"
    "|watt|joule|pascal|lit(er|re)|hertz|gauss|ev"
)
OTHER = (
    "c|f|degf|degk|celsius|kelvin|fahrenheit|in|inch|inches|ft|feet|foot|lbf?|oz|kgf|gf|psi|atm"
    "|torr|mmhg|mph|kph|kmh|knot|kt|[gl]pm|cfm|sccm|gal|db|dbm|pp[mb]|ph|lux|%?rh|px|pixel|step|pulse"
    "|bit|lsb|adc|pwm|duty|grad|gon|arcmin|arcsec|au|pu|none|unitless|normali[sz]ed|bool"
)
WORD = re.compile(
    rf"(([nuμmcdhk]|milli|centi|kilo|micro)?({METRIC})s?|({OTHER})s?|{NAMED}|{'|'.join(SECONDS)}"
    r"|[^\x00-\x7f][a-z\u0430-\u044f]?)\d?"
)
RANGE = re.compile(r"-+|[-+±]?[\d.]+ ?(-|\.\.+|to) ?[-+]?[\d.]+ ?%?|a\.u\.?|p\.u\.?")
SUFFIX = re.compile(rf"({NAMED})(/(s|sec|min)\^?2?)?|m/s\^?2?|n/m")
BRACKETS = re.compile(r"\s*[(\[{<]([^()\[\]{}<>]*)[)\]}>]")
# Mac Roman's degree sign is Windows-1252's inverted exclamation mark.
DEGREE_SIGNS = str.maketrans("º˚¡\N{MINUS SIGN}", "°°°-")


def _plain(text: str) -> str:
    return unicodedata.normalize("NFKC", text.translate(DEGREE_SIGNS)).strip()


def _standard(unit: str) -> str:
    """One spelling for deg/s, deg_s, deg per s, deg s^-1 and dps."""
    unit = re.sub(r"^in[ _]+", "", _plain(unit).casefold().rstrip(".")).replace(
        "\N{MINUS SIGN}", "-"
    )
    unit = re.sub(r"[ .·⋅*]+(s|sec|min)\^?-1$", r"/\1", unit)
    unit = re.sub(r"[ _]per[ _]|\s*/\s*|_| (?=s(ec)?$)", "/", unit)
    return SHORT.get(unit, unit)


def is_unit(text: str) -> bool:
    unit = _standard(text)
    parts = [part for part in re.split(r"[-/ .·⋅*^()]+", unit) if part and not part.isdecimal()]
    return bool(RANGE.fullmatch(unit) or (parts and all(map(WORD.fullmatch, parts))))


@lru_cache(maxsize=4096)
def split(column: str) -> tuple[str, str]:
    """A column's name without its unit, and that unit, which may be empty."""
    column = _plain(column)
    for found in reversed(list(BRACKETS.finditer(column))):
        if is_unit(found[1]):
            return column[: found.start()] + column[found.end() :], _standard(found[1])
    index = found[0] if (found := re.search(r"(\[\d+\]|[_ ]\d+)$", column)) else ""
    stem = column.removesuffix(index)
    for gap in re.finditer(r"(?<=.)([ _/,.-]+|(?=[°%])|(?<=[a-z\d])(?=[A-Z]))", stem):
        rest = stem[gap.end() :]
        announced = gap[0] in (" / ", ", ") or rest.startswith("in ")
        if SUFFIX.fullmatch(_standard(rest)) or (announced and is_unit(rest)):
            return stem[: gap.start()] + index, _standard(rest)
    return column, ""


def radians(unit: str) -> float | None:
    """The radians, or radians a second, in a unit. None if it is no angle's, or has no one size."""
    angle, _, time = unit.partition("/")
    if angle in RADIANS and (time or "s") in SECONDS:
        return RADIANS[angle] / SECONDS[time or "s"]
    return None if unit.strip("-") else 1.0
