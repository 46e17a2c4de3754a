"""Make other people's text safe for a terminal, a database, JSON or XML."""

import re

# JavaScript and JSON strings may hold half of a surrogate pair, which UTF-8 cannot.
_SURROGATES = "\ud800-\udfff"
_UNSTORABLE = re.compile(f"[\x00{_SURROGATES}]")
_CONTROL = re.compile(f"[\x00-\x1f\x7f-\x9f{_SURROGATES}]")
_COLOUR_OR_CONTROL = re.compile(rf"\x1b\[[0-9;]*[A-Za-z]|(?![\t\n]){_CONTROL.pattern}")


def storable(text: str) -> str:
    """With U+FFFD for each character that PostgreSQL or UTF-8 refuses."""
    return _UNSTORABLE.sub("\ufffd", text)


def with_controls_marked(text: str) -> str:
    """With U+FFFD for each control character, so that the reader of a name sees that it has one."""
    return _CONTROL.sub("\ufffd", text)


def without_controls(text: str) -> str:
    """Without terminal colours and control characters. Tabs and line feeds stay."""
    return _COLOUR_OR_CONTROL.sub("", text)


def one_line(text: object) -> str:
    """With one space for each run of white space and unprintable characters."""
    return " ".join("".join(c if c.isprintable() else " " for c in str(text)).split())
