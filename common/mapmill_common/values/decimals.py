"""Decimals under Python's default settings, whatever the script or a function has set."""

import decimal

# Every field is given, as a missing one would come from `decimal.DefaultContext`.
DEFAULTS = decimal.Context(
    prec=28,
    rounding=decimal.ROUND_HALF_EVEN,
    Emin=-999_999,
    Emax=999_999,
    capitals=1,
    clamp=0,
    flags=[],
    traps=[decimal.InvalidOperation, decimal.DivisionByZero, decimal.Overflow],
)


def parse_decimal(text: str) -> decimal.Decimal:
    """A context without traps would turn malformed text into NaN."""
    return decimal.Decimal(text, DEFAULTS)
