"""The small values that people type: durations, sizes, rates, instants, zones and ids."""

import functools
import re
from datetime import date, datetime, time, timedelta, tzinfo
from zoneinfo import ZoneInfo, available_timezones

from jobctl import limits
from jobctl.errors import InvalidInput, suggest

UNNAMED_HOST_ZONE = "localtime"

_SECONDS = {
    name: seconds
    for names, seconds in (
        ("ms millisecond milliseconds", 0.001),
        ("s sec secs second seconds", 1),
        ("m min mins minute minutes", 60),
        ("h hr hrs hour hours", 3600),
        ("d day days", 86400),
        ("w week weeks", 604800),
    )
    for name in names.split()
}
_NUMBER = r"[0-9]+(?:\.[0-9]+)?|\.[0-9]+"


def parse_duration(value: object) -> float:
    """Seconds, from a number, a timedelta or text such as `1h30m`."""
    seconds = None
    if isinstance(value, timedelta):
        seconds = value.total_seconds()
    elif isinstance(value, int | float) and not isinstance(value, bool):
        seconds = value
    elif isinstance(value, str) and len(text := value.strip().lower()) < 100:
        part = rf"({_NUMBER})\s*([a-z]+)\s*"
        if re.fullmatch(_NUMBER, text):
            seconds = float(text)
        elif re.fullmatch(f"(?:{part})+", text):
            parts = re.findall(part, text)
            if all(unit in _SECONDS for _, unit in parts):
                seconds = sum(float(number) * _SECONDS[unit] for number, unit in parts)
    if seconds is None:
        raise InvalidInput("expected a duration, such as 90s, 1h30m or 2 days")
    if not 0 <= seconds <= limits.DURATION:
        raise InvalidInput("expected a duration between 0 and 100 years")
    return float(seconds)


def parse_period(value: object) -> float:
    """A duration that is not zero."""
    if (seconds := parse_duration(value)) == 0:
        raise InvalidInput("expected a duration above zero")
    return seconds


def format_duration(seconds: float) -> str:
    """The two largest units: `850ms`, `4.2s`, `3m10s`, `2d4h`."""
    if 0 < seconds < 0.9995:
        return f"{seconds * 1000:.0f}ms" if seconds >= 0.001 else "<1ms"
    if seconds < 9.95:
        return f"{round(seconds, 1):g}s"
    whole = round(seconds)
    for unit, size, lesser, lesser_size in (
        ("d", 86400, "h", 3600),
        ("h", 3600, "m", 60),
        ("m", 60, "s", 1),
    ):
        if whole >= size:
            rest = whole % size // lesser_size
            return f"{whole // size}{unit}" + (f"{rest}{lesser}" if rest else "")
    return f"{whole}s"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def parse_size(value: object) -> int:
    """Bytes, from a number or text such as `16MiB`. K, M, G and T are powers of 1024."""
    match = re.fullmatch(rf"({_NUMBER})\s*(?:([kmgt])i?)?b?", str(value).strip().lower())
    size = float(match[1]) * 1024 ** " kmgt".index(match[2] or " ") if match else 0
    if not 1 <= size < 1 << 60:
        raise InvalidInput("expected a size, such as 512KiB, 16MiB or 1GiB")
    return int(size)


def format_size(size: float) -> str:
    power = min(max(int(size).bit_length() - 1, 0) // 10, 4)
    return f"{round(size / 1024**power, 1):g} {('B', 'KiB', 'MiB', 'GiB', 'TiB')[power]}"


@functools.lru_cache(256)
def parse_rate(text: str) -> tuple[int, float]:
    """(runs, seconds), from `100/1m` or `5/s`."""
    count, _, period = (part.strip() for part in text.partition("/"))
    if not (count.isdecimal() and 0 < int(count) <= limits.PRIORITY and period):
        raise InvalidInput("expected a rate, such as 100/1m or 5/s")
    return int(count), parse_period(f"1{period}" if period.isalpha() else period)


@functools.cache
def zone(name: str) -> tzinfo:
    if name == UNNAMED_HOST_ZONE:
        with open("/etc/localtime", "rb") as file:
            return ZoneInfo.from_file(file, key=name)
    return ZoneInfo(name)


def parse_zone(value: object) -> str:
    """The IANA spelling of a zone's name."""
    name = str(getattr(value, "key", value)).strip()
    try:
        zone(name)
    except KeyError, ValueError, OSError:
        known = {candidate.lower(): candidate for candidate in available_timezones()}
        if name.lower() in known:
            return known[name.lower()]
        hint = suggest(name, list(known.values()))
        raise InvalidInput(f"expected an IANA time zone, such as Europe/Berlin{hint}") from None
    return name


def parse_instant(value: object, timezone: str) -> float:
    """Unix time, from a datetime, a date or ISO 8601 text. Without an offset it is local."""
    try:
        if isinstance(value, str):
            value = datetime.fromisoformat(value.strip().upper())
        if isinstance(value, date):
            moment = value if isinstance(value, datetime) else datetime.combine(value, time())
            if 1970 <= moment.year < 9000:
                return moment.replace(tzinfo=moment.tzinfo or zone(timezone)).timestamp()
    except ValueError:
        pass
    raise InvalidInput("expected a date and time, such as 2030-06-01T03:00")


def to_datetime(moment: float, timezone: str) -> datetime:
    return datetime.fromtimestamp(moment, zone(timezone))


def parse_name(value: object) -> str:
    """The id of a job, or the name of a queue or a rate limit."""
    if not isinstance(value, str) or not 1 <= len(value) <= 128:
        raise InvalidInput("expected a name of 1 to 128 characters")
    if not value.isprintable() or "/" in value or value[0] in "._-":
        raise InvalidInput("a name is printable, has no '/' and does not start with '.', '_', '-'")
    return value


def redact(text: str) -> str:
    """Hide the password in any URL."""
    if "://" in text:
        text = re.sub(r"(://[^\s/:@]*):[^\s/]*@", r"\1:***@", text)
        text = re.sub(r"(?i)([?&](?:password|pass|token|secret)=)[^\s&'\"]+", r"\1***", text)
    return text


def storable(text: str, most: int = 65536) -> str:
    """Text from a job, cut to size and without what a database refuses: NUL and surrogates."""
    return text[:most].encode(errors="backslashreplace").decode().replace("\0", "\\x00")


class naming:
    """Put the name and the value in front of what a parser says is wrong with them."""

    def __init__(self, name: str, value: object) -> None:
        self.name, self.value = name, value

    def __enter__(self) -> None:
        pass

    def __exit__(self, _type: object, error: BaseException | None, _traceback: object) -> None:
        if isinstance(error, InvalidInput):
            raise InvalidInput(f"{self.name} = {redact(repr(self.value))[:200]}: {error}") from None
