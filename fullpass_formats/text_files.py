"""The one reader of text and JSON, as people's editors and shells really save them."""

import io
import json
import math
import re
import tomllib
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any, NamedTuple

from fullpass_formats.limits import DEFAULT_LIMITS, Limits, size_in_words
from fullpass_formats.problems import InvalidInput, ProblemList


def open_text(binary: IO[bytes], errors: str = "strict") -> io.TextIOWrapper:
    """UTF-8, UTF-16 or UTF-32, with or without a byte-order mark. Lines end in a line feed.

    `binary` must be seekable, and is closed with the result. A legacy code page raises
    UnicodeDecodeError: which one it is could only be guessed, and a wrong guess changes names.
    """
    encoding = json.detect_encoding(binary.read(4))
    binary.seek(0)
    return io.TextIOWrapper(binary, encoding, errors)


DEEPEST_NESTING = 64
_SUSPECT_ESCAPE = re.compile(r"\\u(?:0000|[dD][89a-fA-F])")
_ESCAPE = re.compile(
    r"\\ud[89ab][0-9a-f]{2}\\ud[c-f][0-9a-f]{2}|(\\u0000|\\ud[89a-f][0-9a-f]{2})|\\.", re.IGNORECASE
)
_STRING_OR_BRACKET = re.compile(r'("(?:[^"\\]|\\.)*+"?)(\s*+:)?|[\[\]{}]')
# A whole object on the first line, or on the second after a damaged one.
_JSON_LINES = re.compile(
    r"\s*+(\{.*\}[^\S\n]*+\n\s*+\S|[^\[`].*[^\[\s][^\S\n]*+\n++\{.*\}[^\S\n]*+(\n|$))"
)
# Not splitlines(), which also splits at characters that JSON allows inside a string.
_LINE = re.compile("^.*", re.MULTILINE)


class Record(NamedTuple):
    """A JSON value, and its line if the file is JSON Lines."""

    value: Any
    line: int | None


def read_text(path: Path, name: str | None = None, limits: Limits = DEFAULT_LIMITS) -> str:
    """Read a text file. `name` is what problems call it, so that no server path shows."""
    name = name or path.name
    try:
        with path.open("rb") as file:
            data = file.read(limits.json_bytes + 1)
    except (FileNotFoundError, IsADirectoryError, NotADirectoryError):
        message = "There is no such file. Add it, or check the path."
        raise InvalidInput.because("not_found", message, name) from None
    return decode_text(data, name, limits)


def read_json(path: Path, name: str | None = None, limits: Limits = DEFAULT_LIMITS) -> Any:
    return parse_json(read_text(path, name, limits), name or path.name)


def decode_text(data: bytes, name: str, limits: Limits = DEFAULT_LIMITS) -> str:
    """Text with no byte-order mark and no NUL, whose lines end in a line feed."""
    if len(data) > limits.json_bytes:
        message = (
            f"The file is over {size_in_words(limits.json_bytes)}, the limit on JSON and text "
            "size. Remove what is not needed."
        )
        raise InvalidInput.because("json_too_large", message, name)
    try:
        # A file that was saved again with a byte-order mark may have two.
        text = open_text(io.BytesIO(data)).read().lstrip("\ufeff")
    except UnicodeDecodeError as error:
        line = error.object[: error.start].decode(error.encoding).count("\n") + 1
        message = f"Line {line} is not {error.encoding.upper()} text. Save the file as UTF-8."
        raise InvalidInput.because("bad_encoding", message, name) from None
    if (position := text.find("\0")) >= 0:
        line = text.count("\n", 0, position) + 1
        message = f"Line {line} has a NUL byte, so this is not text. Save the file as UTF-8."
        raise InvalidInput.because("bad_encoding", message, name)
    return text


def parse_json(text: str, name: str, first_line: int = 1) -> Any:
    """One JSON value that any database can store.

    Escaped NULs and lone surrogates become U+FFFD, and NaN and the infinities become null.
    """
    if not text.strip():
        raise InvalidInput.because("empty_file", "The file is empty. It should hold JSON.", name)
    if _SUSPECT_ESCAPE.search(text):
        text = _ESCAPE.sub(lambda match: r"\ufffd" if match[1] else match[0], text)
    try:
        value = _DECODER.decode(text)
        _require_shallow(value)
    except json.JSONDecodeError as error:
        where = f"Line {first_line + error.lineno - 1}, column {error.colno}"
        message = f"{where} is not valid JSON ({_cause_of(error)}). Fix it there."
        raise InvalidInput.because("invalid_json", message, name) from None
    except (_BadStructure, RecursionError):
        problems = ProblemList()
        for code, line, defect in _structure_defects(text, first_line):
            problems.add(code, f"Line {line} {defect}", name)
        raise InvalidInput(problems.listed()) from None
    except ValueError:
        message = f"A number from line {first_line} on has thousands of digits. Put it in quotes."
        raise InvalidInput.because("invalid_json", message, name) from None
    return value


def parse_json_records(text: str, name: str) -> list[Record]:
    """The values of a JSON Lines file, or the one value of a JSON file."""
    return list(iter_json_records(text, name))


def iter_json_records(text: str, name: str) -> Iterator[Record]:
    """Damaged lines are refused together, after the last sound one."""
    try:
        whole = parse_json(text, name)
    except InvalidInput:
        if not _JSON_LINES.match(text):
            raise
    else:
        yield Record(whole, None)
        return
    problems, keys = ProblemList(), dict[str, str]()
    for number, found in enumerate(_LINE.finditer(text), 1):
        # Files joined with cat keep each one's byte-order mark.
        if (line := found[0].lstrip("\ufeff")).strip():
            with problems.collecting():
                if isinstance(value := parse_json(line, name, number), dict):
                    # Lines repeat their keys, whose copies would take more memory than the values.
                    value = {keys.setdefault(key, key): item for key, item in value.items()}
                yield Record(value, number)
    problems.refuse_if_any()


def _cause_of(error: json.JSONDecodeError) -> str:
    before, after = error.doc[: error.pos].rstrip(), error.doc[error.pos :].lstrip()
    if not after:
        return "it ends too soon, so it may have been cut short"
    if after.startswith("```"):
        return "remove the Markdown fence around it"
    if after.startswith(("//", "/*", "#")):
        return "JSON has no comments"
    if before.endswith(",") and after[0] in "]}":
        return "JSON allows no comma after the last item"
    if after[0] in "'\u201c\u201d":
        return "JSON needs straight double quotes"
    return error.msg.removesuffix(" at").removesuffix(" starting")


class _BadStructure(Exception):
    """A key is repeated, or the nesting is too deep. Finding the line is left until then."""


def _unique_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(result := dict(pairs)) < len(pairs):
        raise _BadStructure
    return result


_DECODER = json.JSONDecoder(
    object_pairs_hook=_unique_keys,
    parse_constant=lambda _: None,
    parse_float=lambda text: number if math.isfinite(number := float(text)) else None,
)


def _require_shallow(value: Any) -> None:
    level = [value] if isinstance(value, dict | list) else []
    for _ in range(DEEPEST_NESTING):
        level = [
            child
            for parent in level
            for child in (parent.values() if isinstance(parent, dict) else parent)
            if isinstance(child, dict | list)
        ]
        if not level:
            return
    raise _BadStructure


def _structure_defects(text: str, line: int) -> Iterator[tuple[str, int, str]]:
    open_keys: list[set[str]] = []
    counted_to = 0
    for token in _STRING_OR_BRACKET.finditer(text):
        line += text.count("\n", counted_to, token.start())
        counted_to = token.start()
        if token[0] in ("[", "{"):
            open_keys.append(set())
            if len(open_keys) > DEEPEST_NESTING:
                yield "json_too_deep", line, f"nests over {DEEPEST_NESTING} levels. Flatten it."
                return
        elif token[0] in ("]", "}"):
            del open_keys[-1:]
        elif token[2] and open_keys:
            try:
                key = json.loads(token[1])
            except ValueError:
                return
            if key in open_keys[-1]:
                yield "duplicate_key", line, f"repeats the key {token[1]}. Keep one."
            open_keys[-1].add(key)


def read_toml(file: Path, name: str) -> dict[str, Any]:
    try:
        return tomllib.loads(read_text(file))
    except (ValueError, RecursionError) as error:
        message = f"This is not valid TOML: {error}. Fix it there."
        raise InvalidInput.because("invalid_toml", message, name) from None
