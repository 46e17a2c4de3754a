"""What `solve` finds out about a model and a harness before it runs a task."""

import json
from types import SimpleNamespace

import pytest

from authoring.solve.harnesses import ADAPTERS, UNKNOWN_CONTEXT, ApiFormat, Model
from authoring.solve.output import Output
from authoring.solve.pairing.model_server import Offer, ask_server
from fullpass_formats.problems import InvalidInput
from fullpass_formats.runs.run_folder import read_run
from fullpass_formats.runs.run_settings import RunSettings
from tests.authoring.solve.streaming_model import KEY, streaming_model

BOTH = (ApiFormat.CHAT, ApiFormat.RESPONSES)


def offer(name, wires, key=KEY, effort="", **server):
    with streaming_model("", **server) as model:
        return ask_server(model.url, key, name, wires, "Harness H", effort)


@pytest.mark.parametrize("wire", ApiFormat)
@pytest.mark.parametrize("sees_images", [True, False])
def test_the_server_says_whether_the_model_sees(wire, sees_images):
    assert offer("example", (wire,), sees_images=sees_images) == Offer(wire, sees_images)


def test_a_model_that_refuses_tools_on_chat_completions_is_called_through_responses():
    assert offer("gpt-6-astra", BOTH).wire == ApiFormat.RESPONSES


@pytest.mark.parametrize(("name", "wires"), [("example", (ApiFormat.RESPONSES,)), ("gpt-6", BOTH)])
def test_a_pair_with_no_api_in_common_is_refused(name, wires):
    with pytest.raises(InvalidInput, match=r"Harness H cannot work .*/v1/responses.* HTTP 404"):
        offer(name, wires, routes=["/v1/chat/completions"])


def test_an_effort_can_decide_the_api():
    assert offer("gpt-5.4", BOTH).wire == ApiFormat.CHAT
    assert offer("gpt-5.4", BOTH, effort="high").wire == ApiFormat.RESPONSES


@pytest.mark.parametrize("wire", ApiFormat)
def test_an_effort_that_the_model_lacks_is_refused(wire):
    with pytest.raises(InvalidInput, match='refuses the effort "extreme"'):
        offer("example", (wire,), effort="extreme")


def test_another_failure_is_left_for_the_harness_to_meet():
    assert offer("example", BOTH, key="another-key") == Offer(ApiFormat.CHAT)


def test_an_alias_of_claude_code_is_not_taken_for_an_unknown_model():
    assert offer("opus", (ApiFormat.MESSAGES,)) == Offer(ApiFormat.MESSAGES)


@pytest.mark.parametrize(("name", "small"), [("kimi-k3", "kimi-k3"), ("opus", None)])
def test_claude_codes_sub_agents_get_a_model_that_the_server_has(name, small):
    launch = ADAPTERS["claude-code"].launch(Model(name, ApiFormat.MESSAGES), "http://127.0.0.1:9")
    assert launch.environment.get("ANTHROPIC_DEFAULT_HAIKU_MODEL") == small


def declared_to_opencode(**facts):
    launch = ADAPTERS["opencode"].launch(Model("m", ApiFormat.CHAT, **facts), "http://127.0.0.1:9")
    settings = json.loads(launch.environment["OPENCODE_CONFIG_CONTENT"])
    return settings["provider"]["fullpass"]["models"]["m"]


def test_opencode_is_told_that_an_unknown_model_sees_and_has_a_limit():
    declared = declared_to_opencode()
    assert declared["modalities"]["input"] == ["text", "image"]
    assert declared["limit"]["context"] == UNKNOWN_CONTEXT


def test_opencode_keeps_what_it_knows_of_a_model():
    can = {"input": {"video": True, "pdf": False}, "interleaved": {"field": "reasoning_content"}}
    entry = {"capabilities": can, "limit": {"context": 1_000_000, "output": 64_000}}
    declared = declared_to_opencode(opencode_entry=entry)
    assert declared["modalities"]["input"] == ["text", "video", "image"]
    assert declared["interleaved"] == can["interleaved"]
    assert declared["limit"] == entry["limit"]
    smaller = declared_to_opencode(opencode_entry=entry, context_tokens=32_000)
    assert smaller["limit"] == {"context": 32_000, "output": 8000}


def test_a_run_keeps_the_benchmark_version_that_it_began_on(tmp_path):
    for version in ("1.0", "1.1"):
        output = Output(tmp_path, {"model": "m"}, RunSettings(), {}, version)
        output.open()
        (tmp_path / "one").mkdir(exist_ok=True)
        (tmp_path / "one/index.html").touch()
        ended = {"seconds": 1, "spent": {}, "stopped": False, "deleted": None}
        (kept := output.turns_of("one") / "1").joinpath("work/one").mkdir(parents=True)
        turn = SimpleNamespace(number=1, folder=kept, log=None, attempt=SimpleNamespace(**ended))
        output.finish("one", [turn])
    assert read_run(tmp_path, ["one"]).manifest.benchmark_version == "1.0"
