"""Numbers of bytes, as people write them. Units are powers of 1,024, as in Docker."""

import re
from decimal import Decimal

from mapmill_common.errors import UsageError

_PREFIXES = "KMGTP"
_SIZE = re.compile(rf"(\d+(?:\.\d+)?) *(?:([{_PREFIXES}])I?)?B?", re.ASCII)


def parse_size(text: str) -> int:
    match = _SIZE.fullmatch(text.strip().upper())
    if not match:
        raise UsageError(f"{text!r} is not a size: write it like 512MB or 1.5GB")
    power = _PREFIXES.index(match[2]) + 1 if match[2] else 0
    return int(Decimal(match[1]) * (1 << 10 * power))


def format_size(size: int) -> str:
    power = min((size.bit_length() - 1) // 10, len(_PREFIXES))
    if power < 1:
        return f"{size} B"
    number = f"{size / (1 << 10 * power):.1f}".removesuffix(".0")
    return f"{number} {_PREFIXES[power - 1]}B"
