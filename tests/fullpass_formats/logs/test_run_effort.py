import json

import pytest
from django.core.management import CommandError, call_command

from fullpass_formats.logs.run_effort import read_effort
from fullpass_formats.problems import InvalidInput
from fullpass_formats.runs.run_folder import read_run
from tests.factories import benchmark_folder, run_files, write_files
from tests.harness_logs import atif_trajectory, claude_session, lines


def run_with(folder, logs=None, effort=None):
    files = {f"logs/{task}.jsonl": log for task, log in (logs or {}).items()}
    write_files(folder, run_files() | files | {"run.json": json.dumps({"effort": effort})})
    return read_run(folder, ["a", "b", "c"])


def test_parsed_figures_win_and_declared_ones_fill_the_gaps(tmp_path):
    log = lines(*claude_session(2))
    declared = {"A": {"turns": 1}, "b": {"turns": 1, "Cost USD": 0.5}, "c": {"seconds": 0}}
    efforts = read_effort(run_with(tmp_path, {"a": log, "b": log}, declared)).efforts
    assert [(e.source, e.turns, e.cost_usd, e.seconds) for e in efforts.values()] == [
        ("parsed", 2, None, 20),
        ("mixed", 2, 0.5, 20),
        ("declared", None, None, 0),
    ]
    assert efforts["b"].declared == ("cost_usd",)


def test_a_plain_text_log_is_kept_with_no_warning_but_is_not_the_required_one(tmp_path):
    logs = {"a.log": "Working.", "b.TXT": "Working.", "b.json": lines(*claude_session(2))}
    write_files(tmp_path / "logs", logs | {"c.txt": lines(*claude_session(3))})
    run = run_with(tmp_path)
    assert sorted(file.name for file in run.logs.values()) == ["a.log", "b.json", "c.txt"]
    found = read_effort(run)
    assert found.warnings == []
    assert found.efforts["c"].turns == 3
    with pytest.raises(InvalidInput, match="not a log of"):
        read_effort(run, require_logs=True)


@pytest.mark.parametrize(
    ("effort", "cause"),
    [
        ({"d": {}}, 'no task "d"'),
        ({"a": {}, "A": {}}, "twice"),
        ({"a": {"turns": -1}}, '"turns" should be greater'),
        ({"a": {"source": "parsed"}}, '"source" is not a known key'),
    ],
)
def test_a_bad_declaration_is_refused(tmp_path, effort, cause):
    with pytest.raises(InvalidInput, match=cause):
        run_with(tmp_path, effort=effort)


def test_bad_logs_are_warnings_unless_logs_are_required(tmp_path):
    part = atif_trajectory() | {"continued_trajectory_ref": "next.json"}
    run = run_with(tmp_path, {"a": "no log", "b": lines(part)})
    found = read_effort(run)
    assert (found.efforts, [w.code for w in found.warnings]) == (
        {},
        ["unreadable_log", "partial_log"],
    )
    with pytest.raises(InvalidInput) as refusal:
        read_effort(run, require_logs=True)
    assert [p.path for p in refusal.value.problems] == [f"logs/{task}.jsonl" for task in "abc"]


@pytest.mark.parametrize("required", [False, True])
def test_a_damaged_line_is_a_warning_even_if_logs_are_required(tmp_path, required):
    log = lines(*claude_session(1))
    found = read_effort(run_with(tmp_path, {"a": log, "b": log[:-9], "c": log}), required)
    assert [(w.code, w.path) for w in found.warnings] == [("damaged_log_line", "logs/b.jsonl")]
    assert found.efforts["b"].turns == 1


def test_the_grade_command_applies_the_caps(tmp_path, capsys):
    bench = benchmark_folder(tmp_path / "bench", toml="[caps]\nturns = 2")
    run_with(tmp_path / "run", dict.fromkeys("abc", lines(*claude_session(3))))
    call_command("grade", bench, tmp_path / "run", "--no-sandbox")
    printed = capsys.readouterr().out
    assert "counts as zero. The harness took 3 turns (the cap is 2)" in printed
    assert "A cap was reached (3): a, b, c" in printed


def test_the_grade_command_requires_logs_if_the_benchmark_does(tmp_path):
    bench = benchmark_folder(tmp_path / "bench", toml="require_logs = true")
    run_with(tmp_path / "run")
    with pytest.raises((CommandError, InvalidInput), match="requires the harness's log"):
        call_command("grade", bench, tmp_path / "run")
