"""OpenAI's SDK: the Responses API at OpenAI, and Chat Completions wherever that is accepted."""

from collections.abc import Sequence
from typing import Any
from urllib.parse import urlsplit

import openai

from grading.llm import chat_format, provider_errors, responses_format
from grading.llm.endpoint import RETRIES, Address, Endpoint, headers_to_withhold
from grading.llm.messages import Message, Reply, ToolSpec
from grading.llm.sdk_client import Json, SdkClient


def open_sdk(endpoint: Endpoint, key: str) -> tuple[openai.OpenAI, Json]:
    """The SDK's client, and the `extra_headers` to give each of its calls."""
    address = Address.of(endpoint)
    sdk = openai.OpenAI(
        api_key=key,
        base_url=address.versioned,
        timeout=endpoint.timeout_seconds,
        max_retries=RETRIES,
        default_headers={"Authorization": f"Bearer {key}"},
        default_query=address.query,
    )
    headers: Json = dict.fromkeys(headers_to_withhold(endpoint, sdk.default_headers), openai.omit)
    if "api-version" in address.query:
        # Azure's dated API reads a key from this header only.
        headers["api-key"] = key
    return sdk, headers


class OpenAIClient(SdkClient):
    api_error = openai.APIError

    def __init__(self, endpoint: Endpoint) -> None:
        super().__init__(endpoint)
        self._address = Address.of(endpoint)
        self._sdk, self._headers = open_sdk(endpoint, self._key)
        self._responses = False
        # OpenAI's reasoning models refuse this name, and Ollama ignores the newer one.
        self._cap_name = "max_tokens"
        self._asks_for_reasoning = self._takes_schemas = True
        host = urlsplit(self._address.root).hostname or ""
        if f".{host}".endswith(".api.openai.com") or self._address.route == "/responses":
            self._use_responses()

    def _use_responses(self) -> None:
        self._responses = True
        # Azure has this route beside its deployments, and not below each.
        root, deployments, _ = self._address.versioned.partition("/openai/deployments/")
        if deployments:
            self._sdk.base_url = f"{root}/openai"

    def _send(
        self,
        system: str,
        messages: Sequence[Message],
        tools: Sequence[ToolSpec],
        schema: Json | None,
    ) -> Any:
        if not self._responses:
            request = chat_format.request(self._endpoint, system, messages, tools, schema)
            request[self._cap_name] = self._cap
            if not self._takes_schemas:
                chat_format.move_schema_into_prompt(request)
            return self._sdk.chat.completions.create(**request, extra_headers=self._headers)
        request = responses_format.request(self._endpoint, system, messages, tools, schema)
        request["max_output_tokens"] = self._cap
        if self._asks_for_reasoning:
            request["include"] = ["reasoning.encrypted_content"]
        return self._sdk.responses.create(**request, extra_headers=self._headers)

    def _read(self, received: Any) -> Reply:
        return responses_format.reply(received) if self._responses else chat_format.reply(received)

    def _adapt(self, status: int, words: str) -> bool:
        if not self._responses and status < 500 and provider_errors.WANTS_RESPONSES.search(words):
            self._use_responses()
        elif self._cap_name == "max_tokens" and provider_errors.NEWER_CAP_NAME.search(words):
            self._cap_name = "max_completion_tokens"
        elif self._asks_for_reasoning and provider_errors.NO_REASONING_STATE.search(words):
            self._asks_for_reasoning = False
        elif self._takes_schemas and provider_errors.NO_SCHEMA.search(words):
            self._takes_schemas = False
        else:
            return super()._adapt(status, words)
        return True
