"""`fullpass doctor --judge`, against a scripted model that really looks at the picture."""

import base64
import io
import json
import re
from dataclasses import replace

import pytest
from django.core.management import CommandError, call_command
from PIL import Image, ImageColor

from tests.scripted_model import KEY, bad_request, call, cut_off, say, scripted_model

COLOURS = {ImageColor.getrgb(name): name for name in ("red", "green", "blue", "yellow", "black")}


def sighted(request):
    if request.tool_names and not request.turn:
        return call("screenshot")
    if not (picture := re.search(r"iVBOR[\w+/=]+", json.dumps(request.body))):
        return say(re.search(r"The page is (\w+)", request.text)[1])
    colour = COLOURS[Image.open(io.BytesIO(base64.b64decode(picture[0]))).getpixel((0, 0))]
    return say(colour if request.tool_names else {"colour": colour})


@pytest.fixture
def doctor(monkeypatch):
    monkeypatch.setenv("FULLPASS_NPM_REGISTRY", "http://127.0.0.1:9")

    def doctor(script, transcriber=False, **settings):
        with scripted_model(script) as server:
            variables = server.environment() | (
                server.transcriber_environment() if transcriber else {}
            )
            for name, value in (
                variables | {f"FULLPASS_{k}": v for k, v in settings.items()}
            ).items():
                monkeypatch.setenv(name, value)
            call_command("doctor", "--judge")
        return server

    return doctor


@pytest.mark.parametrize(
    "model", ["openai:gpt-6-astra", "openai:gemini-3-pro", "anthropic:claude-fable-5-1"]
)
def test_a_sound_judge_makes_a_two_step_call_with_a_picture(doctor, capsys, model):
    server = doctor(sighted, JUDGE_MODEL=model)
    assert [request.images for request in server.requests] == [0, 1]
    assert f"ok       Judge: {model} called a tool and read a picture" in capsys.readouterr().out


def test_each_model_is_tried_as_it_is_set_up(doctor, capsys):
    server = doctor(sighted, transcriber=True, REFUTER_IMAGES="0")
    assert len(server.recordings) == 1
    assert "Refuter: openai:scripted called a tool and read a text" in capsys.readouterr().out


def test_evidence_mode_needs_no_tools(doctor):
    [request] = doctor(sighted, JUDGE_MODE="evidence").requests
    assert request.tool_names == []
    assert request.images == 1


@pytest.mark.parametrize(
    ("script", "advice"),
    [
        (lambda _: bad_request(f"Incorrect API key {KEY}", 401), "did not accept our API key"),
        (lambda _: say("Hello"), "FULLPASS_JUDGE_MODE=evidence"),
        (lambda _: cut_off(""), "FULLPASS_JUDGE_OUTPUT_TOKENS"),
        (lambda r: say("I see nothing.") if r.turn else sighted(r), "FULLPASS_JUDGE_IMAGES=0"),
        (lambda r: bad_request("A new rule.") if r.turn else sighted(r), "A new rule."),
        (lambda r: replace(sighted(r), prompt_tokens=4096), "OLLAMA_CONTEXT_LENGTH"),
    ],
)
def test_what_is_wrong_is_named(doctor, capsys, script, advice):
    with pytest.raises(CommandError, match="Not ready: Judge"):
        doctor(script)
    printed = capsys.readouterr().out
    assert advice in printed
    assert KEY not in printed


def test_a_colour_inside_another_word_is_not_seen(doctor):
    blind = say("Nothing rendered: no evergreen, blueprint, yellowing or blackboard.")
    with pytest.raises(CommandError, match="Not ready: Judge"):
        doctor(lambda request: blind if request.turn else sighted(request))


def test_with_no_judge_it_says_so(capsys):
    with pytest.raises(CommandError, match="Not ready: Judge"):
        call_command("doctor", "--judge")
    assert "Set FULLPASS_JUDGE_MODEL" in capsys.readouterr().out
