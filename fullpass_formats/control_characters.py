"""Make other people's text safe for a terminal, a database, JSON or XML."""

import re
import unicodedata

# JavaScript and JSON strings may hold half of a surrogate pair, which UTF-8 cannot.
_SURROGATES = "\ud800-\udfff"
_UNSTORABLE = re.compile(f"[\x00{_SURROGATES}]")
_CONTROL = re.compile(f"[\x00-\x1f\x7f-\x9f{_SURROGATES}]")
_COLOUR_OR_CONTROL = re.compile(rf"\x1b\[[0-9;]*[A-Za-z]|(?![\t\n]){_CONTROL.pattern}")

# Emoji, flags and scripts such as Persian are spelled with these invisible characters.
_JOINER = re.compile("[\u200c\u200d\U000e0020-\U000e007f]")


def is_printable(text: str) -> bool:
    """As `str.isprintable`, but for joiners, and for emoji that are newer than this Python."""
    return text.isprintable() or all(
        c.isprintable() or _JOINER.match(c) or unicodedata.category(c) == "Cn" for c in text
    )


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
    return " ".join("".join(c if is_printable(c) else " " for c in str(text)).split())
