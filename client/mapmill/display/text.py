"""Escape users' text, so that a terminal shows it and does not act on it."""

import re

# Control characters, those that reorder or break a line, and the surrogates that stand for undecodable bytes.
_ACTIVE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str, keep: str = "") -> str:
    """The text with its control characters escaped, except for the characters in `keep`."""
    return _ACTIVE.sub(lambda found: found[0] if found[0] in keep else ascii(found[0])[1:-1], text)
