"""Queries come from transcripts and from plain logs, however they were saved."""

import json
from pathlib import Path

import pytest

from authoring.curate.queries import Commit
from authoring.curate.reading import read_queries
from fullpass_formats.problems import InvalidInput
from tests.harness_logs import claude_line, claude_reply, lines, uses

REAL = Path(__file__).resolve().parents[4] / "shared/data/harness-logs"


def read(folder, text, encoding="utf-8"):
    (folder / "log.jsonl").write_text(text, encoding)
    return read_queries([folder / "log.jsonl"], folder / "out", print).queries


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_messy_plain_log(tmp_path, encoding):
    text = '\r\n{"Conversation": 7, "text": " a\\u0000 ", "edited": "", "rollback": "TRUE"}\r\n\r\n'
    text += '{"conversation": "7 ", "text": "蓝色", "edited": 0, "project": null, "more": 1}'
    found = [(q.conversation, q.text, q.edited, q.rollback) for q in read(tmp_path, text, encoding)]
    assert found == [("7", "a\ufffd", None, True), ("7", "蓝色", False, False)]


@pytest.mark.parametrize(
    "bad", ['{"conversation": 1}', "{oops", "[]", '{"conversation": 1, "text": "", "edited": 9}']
)
def test_an_error_names_its_line(tmp_path, bad):
    with pytest.raises(InvalidInput, match=r"log\.jsonl: Line 2"):
        read(tmp_path, lines({"conversation": 1, "text": "a"}) + bad)


def test_claude_code_turns_and_what_came_of_them(tmp_path):
    denied = {"type": "tool_result", "tool_use_id": "t1", "content": "EACCES", "is_error": True}
    log = lines(
        claude_line("user", "blue<system-reminder>x</system-reminder>", 1),
        claude_reply(1, uses("Edit", file_path="a.css")),
        claude_line("user", "from the harness", isMeta=True),
        claude_line("user", "to a sub-agent", isSidechain=True),
        claude_line("user", "not like that", 2),
        claude_reply(2, uses("Bash", command="git checkout -- a.css")),
        claude_line("user", "red", 3),
        claude_reply(3, uses("Write", file_path="a.css")),
        claude_line("user", [denied]),
        claude_line("user", "green", 4),
        claude_reply(4, uses("Bash", command="sed -i 's/a/b/' a.css")),
        claude_line("user", "look", 5),
        claude_reply(5, uses("Bash", command="grep '>a' a.css 2>&1 >/dev/null")),
    )
    # A resumed session repeats its history.
    assert [(q.text, q.edited, q.rollback, q.blocked) for q in read(tmp_path, log + log)][:4] == [
        ("blue", True, True, False),
        ("not like that", False, False, False),
        ("red", False, False, True),
        ("green", True, False, False),
    ]
    assert [q.edited for q in read(tmp_path, log + log)[4:]] == [False]


def test_a_codex_commit_is_the_app_only_until_the_first_edit(tmp_path):
    shell = json.dumps({"command": ["bash", "-lc", "echo x > index.html"]})
    records = [
        ("session_meta", {"id": "s", "cwd": "/app", "git": {"commit_hash": "abc1234"}}),
        ("event_msg", {"type": "user_message", "message": "one"}),
        ("response_item", {"type": "function_call", "name": "shell", "arguments": shell}),
        ("event_msg", {"type": "user_message", "message": "two"}),
    ]
    queries = read(tmp_path, lines(*({"type": kind, "payload": p} for kind, p in records)))
    assert [q.app for q in queries] == [Commit("abc1234", "/app"), Commit("abc1234", "/app", True)]


@pytest.mark.skipif(not REAL.is_dir(), reason="The real transcripts are not on this machine.")
def test_real_transcripts(tmp_path):
    claude = read_queries(sorted((REAL / "claude-code").glob("*.jsonl")), tmp_path, print).queries
    codex = read_queries([REAL / "codex-session-rollout"], tmp_path, print).queries
    assert [len({q.conversation for q in each}) for each in (claude, codex)] == [2, 2]
    assert len(codex) == 4
    assert all(query.edited for query in claude + codex)
    everything = read_queries([REAL], tmp_path, print).queries
    assert any("atif" in query.log.parts for query in everything)
