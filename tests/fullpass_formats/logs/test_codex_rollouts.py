"""Rollouts in the shape that Codex 0.177 writes. The slow tier reads the real program's."""

import json

import pytest

from authoring.curate.transcripts import read_transcript
from fullpass_formats.logs.events import Failure
from fullpass_formats.logs.reader import read_events
from fullpass_formats.logs.summary import summarise_log

PATCH = 'await tools.apply_patch("*** Begin Patch")'


def line(kind, **payload):
    return {"timestamp": "2026-01-01T00:00:00Z", "type": kind, "payload": payload}


def completed(kind, **item):
    return line("event_msg", type="item_completed", item={"type": kind, **item})


def prompt(text):
    return completed("UserMessage", id="u", content=[{"type": "text", "text": text}])


def script(source, *calls, output="Script completed"):
    return [
        line("response_item", type="custom_tool_call", call_id="c", name="exec", input=source),
        *calls,
        line("response_item", type="custom_tool_call_output", call_id="c", output=output),
    ]


def counted(total, last, **more):
    def usage(given, output):
        return {"input_tokens": given, "cached_input_tokens": 0, "output_tokens": output, **more}

    info = {"total_token_usage": usage(*total), "last_token_usage": usage(*last)}
    return line("event_msg", type="token_count", info=info)


@pytest.fixture
def rollout(tmp_path):
    def write(*lines, **session):
        lines = [line("session_meta", **{"id": "s", **session}), *lines]
        (file := tmp_path / "rollout.jsonl").write_text("\n".join(map(json.dumps, lines)))
        return file

    return write


def effort_in(file):
    return summarise_log(file, "log").effort


def test_cache_writes_are_not_fresh_input(rollout):
    effort = effort_in(rollout(counted((1400, 10), (1400, 10), cache_write_input_tokens=1200)))
    assert effort.fresh_input == 200
    assert effort.cache_write == 1200


@pytest.mark.parametrize("inherited", [[counted((900_000, 40_000), (0, 0))], []])
def test_a_fork_is_not_charged_for_its_parent(rollout, inherited):
    own = counted((901_000, 40_100), (1000, 100))
    effort = effort_in(rollout(*inherited, prompt("Add a total."), own, forked_from_id="parent"))
    assert effort.turns == 1
    assert effort.fresh_input == 1000
    assert effort.output == 100


def test_a_forks_copy_of_its_parents_turns_is_skipped(rollout):
    def turn(turn_id, total):
        return [line("event_msg", type="task_started", turn_id=turn_id), counted(total, (500, 50))]

    lines = [*turn("01a2b1a3-7984-7911", (500, 50)), *turn("01a2b1a3-7ced-7c80", (1000, 100))]
    effort = effort_in(rollout(*lines, id="01a2b1a3-7cb0-7963", forked_from_id="parent"))
    assert effort.turns == 1
    assert effort.fresh_input == 500


def test_a_script_counts_as_the_calls_that_it_made(rollout):
    calls = [
        completed("FileChange", id="exec-1", changes={"a.js": {"type": "add"}}),
        completed("CommandExecution", id="exec-2", command=["/bin/sh", "-lc", "ls"]),
        completed("ImageView", id="exec-3", path="a.png"),
    ]
    effort = effort_in(rollout(*script(PATCH, *calls)))
    assert effort.tool_calls == {"modification": 1, "execution": 1, "inspection": 1}


@pytest.mark.parametrize(("source", "kind"), [(PATCH, "modification"), ("text(1)", "execution")])
def test_a_script_whose_calls_are_not_logged_counts_once(rollout, source, kind):
    assert effort_in(rollout(*script(source))).tool_calls == {kind: 1}


def test_a_direct_call_counts_once(rollout):
    call = line("response_item", type="function_call", call_id="c", name="exec_command")
    log = rollout(call, completed("CommandExecution", id="c", command=["ls"]))
    assert effort_in(log).tool_calls == {"execution": 1}


def test_curate_finds_each_request_and_whether_it_led_to_an_edit(rollout):
    log = rollout(
        prompt("Add a total."),
        line("event_msg", type="user_message", message="Add a total."),
        *script(PATCH, completed("FileChange", id="exec-1", status="completed")),
        prompt("Make it bold."),
        *script(PATCH, output="Script failed"),
    )
    found = {query.text: query.edited for query in read_transcript(log)}
    assert found == {"Add a total.": True, "Make it bold.": False}
    assert len(read_transcript(log)) == 2


def test_the_error_that_ended_a_task_is_read(rollout):
    error = {"message": "No room.", "codex_error_info": "context_window_exceeded"}
    with rollout(line("event_msg", type="task_complete", error=error)).open("rb") as log:
        [failure] = [event for event in read_events(log, "log") if isinstance(event, Failure)]
    assert failure.api
    assert failure.code == "context_window_exceeded"
