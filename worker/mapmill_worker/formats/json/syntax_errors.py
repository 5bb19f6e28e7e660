"""Why text is not JSON, in words for the mistakes that people and other programs often make."""

import json

TRAILING_COMMA = "JSON allows no trailing comma"
_BY_WHAT_STANDS_THERE = {
    ("//", "/*", "#"): "JSON has no comments",
    ("```",): "a Markdown code fence is no part of JSON",
    ("'",): "JSON's strings have double quotes",
    ("True", "False", "None"): "JSON writes true, false and null",
    ("\ufeff",): "a byte order mark may stand only at the file's start",
}


def cause_of(error: json.JSONDecodeError) -> str:
    text, at = error.doc, error.pos
    # Python 3.13 points at the comma, and earlier ones at what follows it.
    if "trailing comma" in error.msg or (
        text.startswith(("]", "}"), at) and text[max(0, at - 200) : at].rstrip().endswith(",")
    ):
        return TRAILING_COMMA
    if not error.msg.startswith(("Unterminated", "Invalid")):
        for starts, cause in _BY_WHAT_STANDS_THERE.items():
            if text.startswith(starts, at):
                return cause
    return error.msg.removesuffix(" at").removesuffix(" starting")
