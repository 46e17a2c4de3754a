import re

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from fullpass_formats.limits import Limits
from fullpass_formats.problems import InvalidInput
from fullpass_formats.text_files import decode_text, parse_json, parse_json_records


def read(data):
    return parse_json_records(decode_text(data, "f", Limits(json_bytes=200_000)), "f")


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-be"])
def test_any_line_ending(encoding, newline):
    text = newline.join(["", '{"a": "é\u2028"}', "", '{"b": 2}', ""])
    assert read(text.encode(encoding)) == [({"a": "é\u2028"}, 2), ({"b": 2}, 4)]


def test_values_that_a_database_refuses_are_replaced():
    text = r'["\u0000", "\ud83d!", "\ud83d\ude00", "\\u0000", NaN, 1e999]'
    assert parse_json(text, "f") == ["\ufffd", "\ufffd!", "😀", r"\u0000", None, None]


@pytest.mark.parametrize(
    ("data", "code", "words"),
    [
        (b" \n", "empty_file", "empty"),
        (b" " * 200_001, "json_too_large", "limit on JSON"),
        (b'[\n"caf\xe9"]', "bad_encoding", "Line 2"),
        (b'\xef\xbb\xbf[\n\n"caf\xe9"]', "bad_encoding", "Line 3 is not UTF-8"),
        ('[\n"a"]'.encode("utf-16")[:-1], "bad_encoding", "Line 2 is not UTF-16"),
        (b'[\n"\0"]', "bad_encoding", "Line 2"),
        (b"```json\n[]\n```", "invalid_json", "Markdown fence"),
        (b"[1,\n2,]", "invalid_json", "no comma after the last"),
        (b"[1,\n// note\n2]", "invalid_json", "no comments"),
        (b'{"a": 1}\n\n{"a":', "invalid_json", "Line 3"),
        (b'{"a": {"a": 1},\n"\\u0061": 2}', "duplicate_key", "Line 2"),
        (b"\n" + b"[" * 65 + b"]" * 65, "json_too_deep", "Line 2"),
        (b"[" * 100_000, "json_too_deep", "Line 1"),
        (b"1" * 5000, "invalid_json", "digits"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_refusals_name_the_cause(data, code, words):
    with pytest.raises(InvalidInput) as caught:
        read(data)
    [problem] = caught.value.problems
    assert (problem.code, problem.path) == (code, "f")
    assert words in problem.message


def texts_in(value):
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list | tuple):
        for part in value.items() if isinstance(value, dict) else value:
            yield from texts_in(part)


@given(st.binary() | st.text('{}[]",:\\\nu0d8a1 ').map(str.encode))
@example(rb'{"\u0000": ["\ud800"]}')
@example(rb'{"\u0000": 1, "\u0000": 2}')
def test_any_bytes_give_storable_values_or_a_reason(data):
    try:
        result = read(data)
    except InvalidInput as refusal:
        result = [problem.message for problem in refusal.problems]
    assert result
    assert not re.search("[\0\ud800-\udfff]", "".join(texts_in(result)))


def test_json_lines_share_their_keys_and_keep_their_line_numbers():
    first, second = parse_json_records('\n {"task": 1} \n\n{"task": "a\u2028b"}', "f")
    assert (first, second) == (({"task": 1}, 2), ({"task": "a\u2028b"}, 4))
    assert next(iter(first.value)) is next(iter(second.value))
