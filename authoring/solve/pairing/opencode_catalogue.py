"""What opencode knows about models, from the list that is built into it."""

import json
import re
from dataclasses import replace

from authoring.solve.agent import Agent
from authoring.solve.in_sandbox import sandbox_workspace
from fullpass_formats.logs.values import Record, parsed, record, text

# A model's maker comes before those who resell it.
_PROVIDERS = (
    *("openai", "anthropic", "google", "moonshotai", "deepseek", "zai", "xai", "minimax"),
    *("mistral", "alibaba", "openrouter"),
)
_SECONDS = 120
_ENTRY = re.compile(r"^\{$.*?^\}$", re.MULTILINE | re.DOTALL)


def read_catalogue(agent: Agent) -> dict[str, Record]:
    """Entries by `catalogue_key`. Empty if this version of opencode does not print them."""
    settings = {"provider": {provider: dict[str, object]() for provider in _PROVIDERS}}
    environment = {**agent.launch.environment, "OPENCODE_CONFIG_CONTENT": json.dumps(settings)}
    agent = replace(agent, launch=replace(agent.launch, environment=environment))
    # Into a file, as the list is about as long as the output that `run` keeps.
    with sandbox_workspace(agent) as space:
        if not space.exec("opencode models --verbose > models", _SECONDS).ok:
            return {}
        listing = (space.folder / "models").read_text(errors="replace")
    entries = [record(parsed(entry)) for entry in _ENTRY.findall(listing)]
    return {
        catalogue_key(text(entry.get("id"))): entry
        for provider in reversed(_PROVIDERS)
        for entry in entries
        if entry.get("providerID") == provider
    }


def catalogue_key(model: str) -> str:
    return model.rpartition("/")[2].casefold()
