"""Choose the client for an endpoint."""

from grading.llm.endpoint import Endpoint
from grading.llm.messages import Client


def connect(endpoint: Endpoint) -> Client:
    """Makes no request. Each SDK takes a second or so to import, so only the one in use is."""
    if endpoint.provider == "anthropic":
        from grading.llm.anthropic_client import AnthropicClient

        return AnthropicClient(endpoint)
    from grading.llm.openai_client import OpenAIClient

    return OpenAIClient(endpoint)
