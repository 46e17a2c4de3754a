"""A real model, SmolLM2-360M in llama-server, through the gateway.

This shows that the wire formats and the counts are right. It says nothing of a model's skill.
"""

import re
import subprocess
from pathlib import Path

import anthropic
import httpx
import openai
import pytest

from authoring.gateway.provider import Provider
from authoring.gateway.server import open_gateway
from authoring.gateway.spending import MemoryLedger
from tests.services import free_port, wait_for

pytestmark = pytest.mark.slow

MODEL = "SmolLM2-360M-Instruct"
KEY = "made-up-key-for-a-small-model"
SAID = [{"role": "user", "content": "Name three colours."}]


@pytest.fixture(scope="module")
def server():
    script, port = Path(__file__).parents[3] / "scripts/serve-small-model", free_port()
    client = httpx.Client(base_url=f"http://127.0.0.1:{port}", trust_env=False)
    client.headers["Authorization"] = f"Bearer {KEY}"

    def is_ready():
        assert process.poll() is None
        try:
            return client.get("/health").is_success
        except httpx.TransportError:
            return False

    with client, subprocess.Popen(["env", f"LLAMA_API_KEY={KEY}", script, str(port)]) as process:
        try:
            wait_for(is_ready, 1800)
            yield client
        finally:
            process.terminate()


def counted_by(server):
    """The tokens that the server has computed, and those that it has written."""
    metrics = server.get("/metrics").text
    names = ("prompt_tokens_total", "tokens_predicted_total")
    return [int(re.search(rf"^llamacpp:{name} (\d+)", metrics, re.M)[1]) for name in names]


@pytest.mark.parametrize("stream", [True, False])
@pytest.mark.parametrize("api", ["chat", "responses", "messages"])
def test_the_gateways_counts_equal_the_servers_own(server, api, stream):
    computed, written = counted_by(server)
    with open_gateway(Provider(str(server.base_url), KEY), MODEL, MemoryLedger()) as gateway:
        gpt = openai.OpenAI(base_url=f"{gateway.url}/v1", api_key=gateway.token)
        claude = anthropic.Anthropic(base_url=gateway.url, api_key=gateway.token)
        create, asked = {
            "chat": (gpt.chat.completions.create, {"messages": SAID, "max_tokens": 12}),
            "responses": (gpt.responses.create, {"input": SAID, "max_output_tokens": 16}),
            "messages": (claude.messages.create, {"messages": SAID, "max_tokens": 12}),
        }[api]
        assert list(create(model=MODEL, stream=stream, **asked))
        report = gateway.report()
    assert report.trouble is None
    assert report.served_models == [MODEL]
    [call] = report.calls
    assert call.tokens.output > 0
    assert counted_by(server) == [computed + call.tokens.fresh_input, written + call.tokens.output]
