"""Every reader of people's files takes the same encodings."""

import io

import pytest

from authoring.curate.reading import read_queries
from fullpass_formats.logs.events import Message
from fullpass_formats.logs.reader import read_events
from fullpass_formats.problems import InvalidInput
from fullpass_formats.text_files import read_json, read_text
from grading.judging.attachments.documents import text_of
from tests.harness_logs import claude_line, lines

WORDS = "café 蓝色 😀"


@pytest.fixture(
    params=[
        (mark, encoding)
        for encoding in ("utf-8", "utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be")
        for mark in ("", "\ufeff")
    ],
    ids=lambda form: form[1] + (" with a mark" if form[0] else ""),
)
def saved(request, tmp_path):
    def save(text):
        mark, encoding = request.param
        (tmp_path / "file.jsonl").write_bytes((mark + text.replace("\n", "\r\n")).encode(encoding))
        return tmp_path / "file.jsonl"

    return save


def test_json(saved):
    assert read_json(saved(f'["{WORDS}"]\n')) == [WORDS]


def test_a_harness_log(saved):
    log = lines(claude_line("user", "WORDS", 1)).replace("WORDS", WORDS)
    events = read_events(io.BytesIO(saved(log).read_bytes()), "log")
    assert [event.text for event in events if isinstance(event, Message)] == [WORDS]


def test_a_conversation_log_found_in_a_folder(saved, tmp_path):
    saved(f'{{"conversation": 1, "text": "{WORDS}"}}\n')
    [query] = read_queries([tmp_path], tmp_path / "out", print).queries
    assert query.text == WORDS


def test_an_attachment_up_to_its_limit(saved):
    assert text_of(saved(f"{WORDS}\nand more"), ".txt", len(WORDS) + 1) == f"{WORDS}\n"


@pytest.mark.parametrize("encoding", ["cp1252", "mac-roman", "gb18030"])
def test_a_legacy_code_page_is_refused_and_not_guessed(tmp_path, encoding):
    (tmp_path / "f.csv").write_bytes("model\ncafé\n".encode(encoding))
    with pytest.raises(InvalidInput, match=r"Line 2 is not UTF-8 text\. Save the file as UTF-8"):
        read_text(tmp_path / "f.csv")
