"""`fullpass calibrate`, with the real sandbox and browser."""

import io
import json
import subprocess
from pathlib import Path

import pytest
from django.core.management import CommandError, call_command

from tests.scripted_model import FRESH_INPUT, say, scripted_model

ONE_APP = ["--tasks", "recipe-filter", "--runs", "complete", "--json"]


def calibrate(monkeypatch, script, *arguments, **variables):
    output = io.StringIO()
    with scripted_model(script) as server:
        variables |= {"FULLPASS_JUDGE_MODE": "evidence", **server.environment("openai")}
        for name, value in variables.items():
            monkeypatch.setenv(name, value)
        call_command("calibrate", *ONE_APP, *arguments, stdout=output, stderr=io.StringIO())
    return json.loads(output.getvalue()), server.requests


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--tasks", "nope"], "No task nope. Choose from brand-refresh"),
        (["--runs", "nope"], "invalid choice"),
        (["--repeats", "0"], "--repeats must be 1 or more"),
        ([], "Set FULLPASS_JUDGE_MODEL"),
    ],
)
def test_bad_input_is_named(arguments, cause, monkeypatch):
    monkeypatch.delenv("FULLPASS_JUDGE_MODEL", raising=False)
    with pytest.raises(CommandError, match=cause):
        call_command("calibrate", *arguments)


def test_a_judge_that_fails_everything_is_measured_and_its_nonsense_is_not(monkeypatch):
    first_grading_over = False

    def script(request):
        nonlocal first_grading_over
        schema = request.body["response_format"]["json_schema"]["schema"]["properties"]
        if first_grading_over or "findings" not in schema:
            return say("No idea.")
        first_grading_over = True
        finding = {"kind": "content", "reason": "No.", "observations": [], "verdict": "FAIL"}
        return say({"findings": dict.fromkeys(schema["findings"]["properties"], finding)})

    report, requests = calibrate(monkeypatch, script, "--repeats", "2")
    assert (report["gradings"], report["unreadable_gradings"]) == (2, 1)
    assert report["after_refutation"]["agreed"] == 0
    assert report["confusion"]["PASS"]["FAIL"] == report["after_refutation"]["compared"] > 0
    spent = sum(usage["fresh_input"] for usage in report["tokens_by_stage"].values())
    assert spent == FRESH_INPUT * len(requests)


@pytest.mark.slow
def test_the_budget_stops_a_calibration(monkeypatch):
    with pytest.raises(CommandError, match=r"BUDGET_TOKENS allows 1\. "):
        calibrate(monkeypatch, lambda _: say("No idea."), FULLPASS_JUDGE_BUDGET_TOKENS="1")


@pytest.mark.slow
def test_a_real_small_model_reaches_verdicts():
    script = Path(__file__).parents[3] / "scripts" / "try-small-judge"
    done = subprocess.run([script, *ONE_APP], stdout=subprocess.PIPE, check=True)
    report = json.loads(done.stdout)
    assert "SmolLM2" in report["grader"]
    assert report["after_refutation"]["compared"] > 0
    assert sum(usage["output"] for usage in report["tokens_by_stage"].values()) > 0
