"""Who made a model, for formats that file models by developer."""

import re
from functools import lru_cache

from leaderboard.models import LanguageModel
from leaderboard.names.aliases import name_key

# Every Eval Ever refuses "unknown" as a developer.
NOT_STATED = "not-stated"
# By the word that a family's names start with.
_FAMILIES = {
    **dict.fromkeys(("claude", "opus", "sonnet", "haiku"), "anthropic"),
    **dict.fromkeys(("gemini", "gemma"), "google"),
    **dict.fromkeys(("mistral", "codestral", "devstral"), "mistralai"),
    "deepseek": "deepseek",
    "glm": "zai",
    "gpt": "openai",
    "grok": "xai",
    "kimi": "moonshotai",
    "llama": "meta",
    "minimax": "minimax",
    "nemotron": "nvidia",
    "qwen": "qwen",
}


def developer_of(model: LanguageModel) -> str:
    """As a slug: the organization on record, or else the maker of the model's family."""
    return _developer(model.organization, model.slug)


@lru_cache(maxsize=4096)
def _developer(organization: str, slug: str) -> str:
    family = re.split(r"[^a-z]", slug, maxsplit=1)[0]
    return name_key(organization) or _FAMILIES.get(family, NOT_STATED)
