"""Turn bytes into text. Every reader of people's files does it here."""

import io
import json
from typing import IO


def open_text(binary: IO[bytes], errors: str = "strict") -> io.TextIOWrapper:
    """UTF-8, UTF-16 or UTF-32, with or without a byte-order mark. Lines end in a line feed.

    `binary` must be seekable, and is closed with the result. A legacy code page raises
    UnicodeDecodeError: which one it is could only be guessed, and a wrong guess changes names.
    """
    encoding = json.detect_encoding(binary.read(4))
    binary.seek(0)
    return io.TextIOWrapper(binary, encoding, errors)
